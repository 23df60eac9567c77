from .catalog import JobCatalog as JobCatalog
from .catalog import find_job as find_job
from .catalog import job_files as job_files
from .catalog import load_jobs as load_jobs
from .driver import run_job as run_job
from .job import Job as Job
from .reader import read_job as read_job
from .timetable import Timetable as Timetable

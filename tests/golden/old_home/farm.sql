-- The database of the old home. Never edit it or make it again; see ../README.md.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('cdc14a93-6215-4a4c-ac4f-3d90ba14100d','1',1798372981000,1798372981000,'calyx-farm');
CREATE TABLE attachments (
	run TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (run, kind), 
	FOREIGN KEY(run) REFERENCES runs (id)
);
INSERT INTO "attachments" VALUES('9acac3248942','blame',1.79837298700300908093e+09,'{"run":"9acac3248942","layer":"readers","verdict":"mismatch","cause":"pass","summary":"comb-prop is to blame: with -d comb-prop, readers passes","passes":["comb-prop"],"alternatives":[],"divergence":null,"primitives":[],"workaround":"-d comb-prop","effects":[{"name":"comb-prop","position":12,"before":"e601557a6b353c9eddb3bce2554f04aea7f7ab23","after":"07cc8c273348a8e542b17a8ff7afd1075661f5fb","diff":"--- before comb-prop\n+++ after comb-prop\n@@ -11,10 +11,9 @@\n       out.write_data = second.out;\n       out.addr0 = 1''d0;\n-      fan.in = 32''d7;\n+      first.left = 32''d7;\n       store[done] = out.done;\n     }\n     second.right = fan.out;\n     first.right = fan.out;\n-    first.left = fan.out;\n     second.left = first.out;\n   }\n"}],"trials":[{"change":"unchanged","verdict":"mismatch","cycles":1,"message":"1 of 1 words of out differ; the first should be 21, and is 7"},{"change":"-d static-inference","verdict":"mismatch","cycles":1,"message":"1 of 1 words of out differ; the first should be 21, and is 7"},{"change":"-d static-promotion","verdict":"mismatch","cycles":1,"message":"1 of 1 words of out differ; the first should be 21, and is 7"},{"change":"-d comb-prop","verdict":"pass","cycles":1,"message":""},{"change":"-d infer-data-path","verdict":"mismatch","cycles":1,"message":"1 of 1 words of out differ; the first should be 21, and is 7"}],"complete":true,"seconds":0.999}');
INSERT INTO "attachments" VALUES('9acac3248942','reduction',1.79837299174299526218e+09,'{"run":"9acac3248942","layer":"readers","verdict":"mismatch","summary":"reduced to 1 element, 25 lines of Calyx","message":"1 of 1 words of out differ; the first should be 3, and is 1","before":{"ops":[],"elements":1,"lines":26},"after":{"ops":[],"elements":1,"lines":25},"passes":["comb-prop"],"cause":"comb-prop is to blame: with -d comb-prop, readers passes","files":{"reduced.expect":"9c3ec015520e8f54157bd3eae7ded54db7134057","reduced.futil":"dcd3908ae4cffdff163fc268451534d06d2290d0","reduced.futil.data":"297ea352cd55e043a87c0b586eda75b6d6216f58","report.md":"b5b12dbf979ba7308a67c0421829e08d5da48ee0"},"command":"farm submit reduced.futil --runtime native --input reduced.futil.data --expect reduced.expect","confirmed":true,"trials":64,"complete":true,"seconds":4.099}');
INSERT INTO "attachments" VALUES('9acac3248942','bisection',1.79837299244401741023e+09,'{"run":"9acac3248942","layer":"readers","verdict":"mismatch","summary":"the first bad commit is 3d9a9b01c10d: Run comb-prop","commit":"3d9a9b01c10dd6615259109e6a4861dc8794bf89","candidates":["3d9a9b01c10dd6615259109e6a4861dc8794bf89"],"revisions":[{"commit":"3d9a9b01c10dd6615259109e6a4861dc8794bf89","subject":"Run comb-prop","outcome":"bad","message":"1 of 1 words of out differ; the first should be 21, and is 7"},{"commit":"5904e1cb80435ee5ebd4bd9952f498570e891b5a","subject":"Leave out comb-prop","outcome":"good","message":""}],"seconds":0.127}');
INSERT INTO "attachments" VALUES('627c48bcfbd7','area',1.79837299882201552395e+09,'{"run":"627c48bcfbd7","tool":"yosys 0.69 for Xilinx 7-series","shell":null,"kernels":[{"layers":["adder"],"cycles":1,"area":{"luts":31,"flip_flops":0,"dsps":0,"block_rams":0.0},"reused":false}]}');
CREATE TABLE baselines (
	"key" TEXT NOT NULL, 
	cycles BIGINT NOT NULL, 
	run TEXT NOT NULL, 
	layer TEXT NOT NULL, 
	accepted DOUBLE NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(run) REFERENCES runs (id)
);
INSERT INTO "baselines" VALUES('c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a',79,'53c4e8ef0321','h',1.79837298357100200656e+09);
INSERT INTO "baselines" VALUES('fe78083a2220097eadb592d292f77c16cf2c5da7',1,'627c48bcfbd7','adder',1.79837299404199719423e+09);
CREATE TABLE board_health (
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	drained BOOLEAN NOT NULL, 
	drain_reason TEXT NOT NULL, 
	checked_at DOUBLE, 
	claim TEXT, 
	claim_expires_at DOUBLE, 
	jobs BIGINT NOT NULL, 
	faults BIGINT NOT NULL, 
	power_cycles BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE job_runs (
	id TEXT NOT NULL, 
	job TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	scheduled DOUBLE, 
	cells INTEGER NOT NULL, 
	definition TEXT NOT NULL, 
	message TEXT NOT NULL, 
	finished DOUBLE, 
	driver TEXT, 
	expires DOUBLE, 
	progress TEXT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT job_runs_once UNIQUE (job, scheduled)
);
INSERT INTO "job_runs" VALUES('1846bc91683c','checks',1.79837301215499496464e+09,NULL,3,'{"name":"checks","file":"@FILES@/checks.toml","description":"One network on three seeds","priority":50,"cron":null,"timezone":"UTC","window":null,"time_limit":null,"cell_time_limit":null,"parallel":1,"cells":[{"label":"dense.json --runtime native --seed 3 --lanes 2","request":{"model":"@FILES@/dense.json","runtime":"native","seed":3,"lanes":2},"branch":null,"daily":null},{"label":"dense.json --runtime native --seed 4 --lanes 2","request":{"model":"@FILES@/dense.json","runtime":"native","seed":4,"lanes":2},"branch":null,"daily":null},{"label":"dense.json --runtime native --seed 5 --lanes 2","request":{"model":"@FILES@/dense.json","runtime":"native","seed":5,"lanes":2},"branch":null,"daily":null}],"compilers":{},"area":false,"diagnose":{"reduce":true,"time_limit":300.0},"passes":null,"explore":null}','',NULL,'c71f9a96860e',1.79837307352099037166e+09,'{}');
CREATE TABLE layers (
	run TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	cycles BIGINT NOT NULL, 
	mismatches BIGINT NOT NULL, 
	error DOUBLE, 
	baseline_key TEXT, 
	baseline_cycles BIGINT, 
	PRIMARY KEY (run, position), 
	FOREIGN KEY(run) REFERENCES runs (id)
);
INSERT INTO "layers" VALUES('53c4e8ef0321',0,'h','pass',79,0,6.84997539074659e-06,'c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a',NULL);
INSERT INTO "layers" VALUES('9acac3248942',0,'readers','mismatch',1,1,NULL,'740fe80ac6a719602adc030a3a3857bf5f2d6177',NULL);
INSERT INTO "layers" VALUES('627c48bcfbd7',0,'adder','pass',1,0,NULL,'fe78083a2220097eadb592d292f77c16cf2c5da7',NULL);
INSERT INTO "layers" VALUES('815539cd1273',0,'h','hang',5,0,6.84997539074659e-06,'c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a',NULL);
INSERT INTO "layers" VALUES('efa620add708',0,'h','incomplete',0,0,7.76153716640168723616e-06,'c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a',NULL);
INSERT INTO "layers" VALUES('0783d641a72e',0,'h','pass',79,0,6.15787614786386171923e-06,'c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a',79);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('3977a5ef51d8/reference/1',1,'execute','"{\"type\":\"Finished\",\"result\":{\"type\":\"referenced\",\"reference\":\"0608727b1b4b355d7aa1175f8126706bb7bf7b73\",\"seconds\":0.974578379000036,\"reused\":false}}"',NULL,NULL,1798373009093,1798373010071,'portable_json','calyx-farm',1798373010000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/reference/1',1,'execute','"{\"type\":\"Finished\",\"result\":{\"type\":\"referenced\",\"reference\":\"f11f4da3605c6d68b86df37cdfa6e80e2dbe1df0\",\"seconds\":1.0327351239999416,\"reused\":false}}"',NULL,NULL,1798373012400,1798373013446,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/reference/1',2,'settle','null',NULL,NULL,1798373013448,1798373013454,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/stress-0/1',1,'execute','"{\"type\":\"Finished\",\"result\":{\"type\":\"simulated\",\"status\":\"done\",\"cycles\":79,\"seconds\":0.0034298169999829042,\"reused\":false,\"comparisons\":[{\"memory\":\"result0\",\"image\":\"4e06894c7be989cfa4932e745e76307e8684b344\",\"elements\":6,\"mismatches\":0,\"difference\":null,\"difference_map\":null}],\"fault\":\"\",\"log\":\"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9\",\"waves\":null}}"',NULL,NULL,1798373013464,1798373013491,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/stress-0/1',2,'settle','null',NULL,NULL,1798373013492,1798373013495,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/tile-0/1',1,'execute','"{\"type\":\"Finished\",\"result\":{\"type\":\"simulated\",\"status\":\"done\",\"cycles\":79,\"seconds\":0.004990833000078965,\"reused\":false,\"comparisons\":[{\"memory\":\"result0\",\"image\":\"e32336f1b412527c9b1fae4a00c9c62e2bfd51a2\",\"elements\":6,\"mismatches\":0,\"difference\":null,\"difference_map\":null}],\"fault\":\"\",\"log\":\"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9\",\"waves\":null}}"',NULL,NULL,1798373013462,1798373013497,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('0783d641a72e/tile-0/1',2,'settle','null',NULL,NULL,1798373013501,1798373013516,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('d3f11ce3d5cc/build-aee4c27388f6/1',1,'execute','"{\"type\":\"Finished\",\"result\":{\"type\":\"built\",\"verilog\":\"49fc4d77b08c4c7a3633742d17f9992c6308e128\",\"binary\":\"982660fc300e5217c681d148f41c62b35e6fd712\",\"key\":\"8f17c55566c0d02bf74b6a5ffeb74663e5ce3638\",\"seconds\":0,\"reused\":true,\"versions\":{\"verilator\":\"5.052\",\"iverilog\":\"13.0\",\"gxx\":\"15.3.0\",\"cocotb\":\"2.0.1\",\"runtime\":\"native\"}}}"',NULL,NULL,1798373013548,1798373013556,'portable_json','calyx-farm',1798373013000);
INSERT INTO "operation_outputs" VALUES('d3f11ce3d5cc/build-aee4c27388f6/1',2,'settle','null',NULL,NULL,1798373013558,1798373013561,'portable_json','calyx-farm',1798373013000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE results (
	run TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (run), 
	FOREIGN KEY(run) REFERENCES runs (id)
);
INSERT INTO "results" VALUES('53c4e8ef0321','{"run":"53c4e8ef0321","model":"dense.json","verdict":"pass","message":"","cycles":79,"macs":24,"layers":[{"name":"h","verdict":"pass","cycles":79,"mismatches":0,"reused":false,"ops":["linear","clip"],"output":"y","shape":[2,3],"view":false,"macs":24,"tiles":1,"compared":6,"stressed":true,"error":6.84997539074659e-6,"saturations":0,"seconds":0.006949348000034661,"message":"","difference":null,"difference_map":null,"log":null,"waves":[],"reproduce":"","baseline_key":"c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a","baseline_cycles":null}],"error":6.84997539074659e-6,"tolerance":0.02,"format":"q16.16","target":"verilator","command":"farm submit @FILES@/dense.json --runtime native --lanes 2","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native","tvm":"0.27.0.post1","farm":"0.1.0"},"reference_seconds":1.7420154799999636,"build_seconds":1.6673867140000311,"simulation_seconds":0.006949348000034661,"notices":["no values for ''w''; they are generated from the seed"],"rankings":[]}');
INSERT INTO "results" VALUES('9acac3248942','{"run":"9acac3248942","model":"readers.futil","verdict":"mismatch","message":"readers: 1 of 1 elements differ; the first is out[0], expected 21, got 7","cycles":1,"macs":0,"layers":[{"name":"readers","verdict":"mismatch","cycles":1,"mismatches":1,"reused":false,"ops":[],"output":"","shape":[],"view":false,"macs":0,"tiles":1,"compared":1,"stressed":false,"error":null,"saturations":0,"seconds":0.003692240000077618,"message":"1 of 1 elements differ; the first is out[0], expected 21, got 7","difference":{"tensor":"out","index":[0],"expected":21.0,"actual":7.0,"expected_raw":21,"actual_raw":7},"difference_map":{"tensor":"out","rows":"row","columns":"element","counts":[[1]]},"log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":[],"reproduce":"farm submit @FILES@/readers.futil --runtime native --input @FILES@/readers.futil.data --expect @FILES@/readers.expect","baseline_key":"740fe80ac6a719602adc030a3a3857bf5f2d6177","baseline_cycles":null}],"error":null,"tolerance":null,"format":"","target":"verilator","command":"farm submit @FILES@/readers.futil --runtime native","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native","farm":"0.1.0"},"reference_seconds":0,"build_seconds":0.8059285919999866,"simulation_seconds":0.003692240000077618,"notices":[],"rankings":[]}');
INSERT INTO "results" VALUES('627c48bcfbd7','{"run":"627c48bcfbd7","model":"adder.futil","verdict":"pass","message":"","cycles":1,"macs":0,"layers":[{"name":"adder","verdict":"pass","cycles":1,"mismatches":0,"reused":false,"ops":[],"output":"","shape":[],"view":false,"macs":0,"tiles":1,"compared":2,"stressed":false,"error":null,"saturations":0,"seconds":0.002107564999960232,"message":"","difference":null,"difference_map":null,"log":null,"waves":[],"reproduce":"","baseline_key":"fe78083a2220097eadb592d292f77c16cf2c5da7","baseline_cycles":null}],"error":null,"tolerance":null,"format":"","target":"verilator","command":"farm submit @FILES@/adder.futil --runtime native","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native","farm":"0.1.0"},"reference_seconds":0,"build_seconds":0.7607666730000346,"simulation_seconds":0.002107564999960232,"notices":[],"rankings":[]}');
INSERT INTO "results" VALUES('815539cd1273','{"run":"815539cd1273","model":"dense.json","verdict":"hang","message":"h: not done after 5 cycles, the limit","cycles":5,"macs":24,"layers":[{"name":"h","verdict":"hang","cycles":5,"mismatches":0,"reused":false,"ops":["linear","clip"],"output":"y","shape":[2,3],"view":false,"macs":24,"tiles":1,"compared":0,"stressed":false,"error":6.84997539074659e-6,"saturations":0,"seconds":0.0060526459999437066,"message":"not done after 5 cycles, the limit","difference":null,"difference_map":null,"log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":[],"reproduce":"farm submit @FILES@/dense.json --runtime native --layer h --lanes 2 --cycle-limit 5","baseline_key":"c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a","baseline_cycles":null}],"error":6.84997539074659e-6,"tolerance":0.02,"format":"q16.16","target":"verilator","command":"farm submit @FILES@/dense.json --runtime native --lanes 2 --cycle-limit 5","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native","tvm":"0.27.0.post1","farm":"0.1.0"},"reference_seconds":0,"build_seconds":0,"simulation_seconds":0.0060526459999437066,"notices":["no values for ''w''; they are generated from the seed"],"rankings":[]}');
INSERT INTO "results" VALUES('efa620add708','{"run":"efa620add708","model":"dense.json","verdict":"cancelled","message":"the run was cancelled; go on with `farm retry efa620add708`","cycles":0,"macs":24,"layers":[{"name":"h","verdict":"incomplete","cycles":0,"mismatches":0,"reused":false,"ops":["linear","clip"],"output":"y","shape":[2,3],"view":false,"macs":24,"tiles":1,"compared":0,"stressed":false,"error":7.761537166401687e-6,"saturations":0,"seconds":0,"message":"not every tile ran","difference":null,"difference_map":null,"log":null,"waves":[],"reproduce":"farm submit @FILES@/dense.json --runtime native --seed 1 --layer h --lanes 2","baseline_key":"c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a","baseline_cycles":null}],"error":7.761537166401687e-6,"tolerance":0.02,"format":"q16.16","target":"verilator","command":"farm submit @FILES@/dense.json --runtime native --seed 1 --lanes 2","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","tvm":"0.27.0.post1","farm":"0.1.0"},"reference_seconds":1.0342589549999275,"build_seconds":0,"simulation_seconds":0,"notices":["no values for ''w''; they are generated from the seed"],"rankings":[]}');
INSERT INTO "results" VALUES('0783d641a72e','{"run":"0783d641a72e","model":"dense.json","verdict":"pass","message":"","cycles":79,"macs":24,"layers":[{"name":"h","verdict":"pass","cycles":79,"mismatches":0,"reused":false,"ops":["linear","clip"],"output":"y","shape":[2,3],"view":false,"macs":24,"tiles":1,"compared":6,"stressed":true,"error":6.157876147863862e-6,"saturations":0,"seconds":0.008420650000061869,"message":"","difference":null,"difference_map":null,"log":null,"waves":[],"reproduce":"","baseline_key":"c7a00a59bfcea93026cf7f58b64dcdef4f2baf4a","baseline_cycles":79}],"error":6.157876147863862e-6,"tolerance":0.02,"format":"q16.16","target":"verilator","command":"farm submit @FILES@/dense.json --runtime native --seed 3 --lanes 2","compiler":"@COMPILER@","versions":{"calyx":"0.7.1","verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native","tvm":"0.27.0.post1","farm":"0.1.0"},"reference_seconds":1.0327351239999416,"build_seconds":0,"simulation_seconds":0.008420650000061869,"notices":["no values for ''w''; they are generated from the seed"],"rankings":[]}');
CREATE TABLE runs (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	started DOUBLE, 
	finished DOUBLE, 
	request TEXT NOT NULL, 
	command TEXT NOT NULL, 
	directory TEXT NOT NULL, 
	model TEXT NOT NULL, 
	target TEXT NOT NULL, 
	schedule TEXT NOT NULL, 
	seed TEXT NOT NULL, 
	series TEXT NOT NULL, 
	compiler TEXT NOT NULL, 
	compiler_version TEXT NOT NULL, 
	compiler_flags TEXT NOT NULL, 
	compiler_commit TEXT NOT NULL, 
	job TEXT, 
	job_run TEXT, 
	cell TEXT, 
	"plan" TEXT, 
	compiler_bundle TEXT, 
	queue TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	time_limit DOUBLE, 
	verdict TEXT, 
	message TEXT NOT NULL, 
	signature TEXT, 
	format TEXT NOT NULL, 
	cycles BIGINT NOT NULL, 
	macs BIGINT NOT NULL, 
	error DOUBLE, 
	tolerance DOUBLE, 
	reference_seconds DOUBLE NOT NULL, 
	build_seconds DOUBLE NOT NULL, 
	simulation_seconds DOUBLE NOT NULL, 
	PRIMARY KEY (number), 
	CONSTRAINT runs_id UNIQUE (id), 
	FOREIGN KEY(job_run) REFERENCES job_runs (id)
);
INSERT INTO "runs" VALUES(1,'53c4e8ef0321','finished',1.79837298168700480461e+09,1.79837298175101566316e+09,1.79837298357301354411e+09,'{"model":"@FILES@/dense.json","runtime":"native","lanes":2}','farm submit @FILES@/dense.json --runtime native --lanes 2','@FILES@','dense.json','verilator','pipelined','0','c5eaef6ebb934f0e00688e0abe6f2c0e39bf52d6','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'406159819855b5b78f8c0d10a9505c55d11162ec',NULL,'0a9a65467a09',10,NULL,'pass','',NULL,'q16.16',79,24,6.84997539074659e-06,0.02,1.74201547999996364524e+00,1.66738671400003113376e+00,6.94934800003466079942e-03);
INSERT INTO "runs" VALUES(2,'9acac3248942','finished',1.79837298441698408123e+09,1.79837298446498203277e+09,1.79837298535598516459e+09,'{"model":"@FILES@/readers.futil","runtime":"native"}','farm submit @FILES@/readers.futil --runtime native','@FILES@','readers.futil','verilator','pipelined','0','ee4439f107a241f7b84e8e0198a441a710f1cb5b','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'f0ca143806bf0cf2cf1bad2c530d20dd0b711c9a',NULL,'3d3446a2add8',10,NULL,'mismatch','readers: 1 of 1 elements differ; the first is out[0], expected 21, got 7','mismatch: readers','',1,0,NULL,NULL,0.0,8.05928591999986565497e-01,3.69224000007761787855e-03);
INSERT INTO "runs" VALUES(3,'627c48bcfbd7','finished',1.79837299316499519348e+09,1.79837299320100402828e+09,1.79837299404400873187e+09,'{"model":"@FILES@/adder.futil","runtime":"native"}','farm submit @FILES@/adder.futil --runtime native','@FILES@','adder.futil','verilator','pipelined','0','bf8d782930d114c4ee144e553464401bd1555d39','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'2393f32276d6b04835ffdfac2c4d5411d5b53d32',NULL,'e504ef72c921',10,NULL,'pass','',NULL,'',1,0,NULL,NULL,0.0,7.60766673000034643337e-01,2.10756499996023194398e-03);
INSERT INTO "runs" VALUES(4,'815539cd1273','finished',1.7983729995639948845e+09,1.79837299961400485038e+09,1.79837299972601389881e+09,'{"model":"@FILES@/dense.json","runtime":"native","lanes":2,"cycle_limit":5}','farm submit @FILES@/dense.json --runtime native --lanes 2 --cycle-limit 5','@FILES@','dense.json','verilator','pipelined','0','6044e63e7b62bd040a06990e5b91d21932e75dd7','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'059b1bb388299c8cfefb4d1e92af82afc7032d21',NULL,'52a6bca5c951',10,NULL,'hang','h: not done after 5 cycles, the limit','hang: linear','q16.16',5,24,6.84997539074659e-06,0.02,0.0,0.0,6.05264599994370655622e-03);
INSERT INTO "runs" VALUES(5,'efa620add708','finished',1.7983730032060191631e+09,1.79837300344001507759e+09,1.79837300518001770976e+09,'{"model":"@FILES@/dense.json","runtime":"native","seed":1,"lanes":2}','farm submit @FILES@/dense.json --runtime native --seed 1 --lanes 2','@FILES@','dense.json','verilator','pipelined','1','c5eaef6ebb934f0e00688e0abe6f2c0e39bf52d6','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'618e9199384591b7a5c62cd7b786605baa365aba','@BUNDLE@','shared',10,NULL,'cancelled','the run was cancelled; go on with `farm retry efa620add708`','cancelled: the run was cancelled','q16.16',0,24,7.76153716640168723616e-06,0.02,1.03425895499992748227e+00,0.0,0.0);
INSERT INTO "runs" VALUES(6,'3977a5ef51d8','running',1.79837300889498448376e+09,1.7983730090959892273e+09,NULL,'{"model":"@FILES@/dense.json","runtime":"native","seed":2,"lanes":2}','farm submit @FILES@/dense.json --runtime native --seed 2 --lanes 2','@FILES@','dense.json','verilator','pipelined','2','c5eaef6ebb934f0e00688e0abe6f2c0e39bf52d6','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'64477898d33ec501a5bce6c319cfab4a9f068676','@BUNDLE@','shared',10,NULL,NULL,'',NULL,'',0,0,NULL,NULL,0.0,0.0,0.0);
INSERT INTO "runs" VALUES(7,'32e63052f82c','queued',1.79837301077600431441e+09,NULL,NULL,'{"model":"@FILES@/double-int32.json","runtime":"native","design":"@FILES@/adder.futil"}','farm submit @FILES@/double-int32.json --runtime native --design @FILES@/adder.futil','@FILES@','double-int32.json','verilator','pipelined','0','cb0c6a4f180943d720c6d2bf94c192c7e213d9d4','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'ab50b4c4e6a426ebe3155d359a911035c152d92c','@BUNDLE@','shared',10,NULL,NULL,'',NULL,'',0,0,NULL,NULL,0.0,0.0,0.0);
INSERT INTO "runs" VALUES(8,'d46af6dfe209','queued',1.79837301151299476628e+09,NULL,NULL,'{"model":"@FILES@/imports/twice.futil","target":"cocotb","runtime":"native","cocotb_tests":["@FILES@/doubling.py"]}','farm submit @FILES@/imports/twice.futil --target cocotb --runtime native --cocotb-tests @FILES@/doubling.py','@FILES@','twice.futil','cocotb','pipelined','0','aaea6c56a0fbe8212a268b7ee7f87b08a4ff5cb4','@COMPILER@','0.7.1','','',NULL,NULL,NULL,'a3b82b4c9124c97cc2ef387a2d343e688be5eaa3','@BUNDLE@','shared',10,NULL,NULL,'',NULL,'',0,0,NULL,NULL,0.0,0.0,0.0);
INSERT INTO "runs" VALUES(9,'0783d641a72e','finished',1.79837301237498974797e+09,1.79837301240798091888e+09,1.7983730135149955749e+09,'{"model":"@FILES@/dense.json","runtime":"native","seed":3,"lanes":2}','farm submit @FILES@/dense.json --runtime native --seed 3 --lanes 2','@FILES@','dense.json','verilator','pipelined','3','c5eaef6ebb934f0e00688e0abe6f2c0e39bf52d6','@COMPILER@','0.7.1','','','checks','1846bc91683c','dense.json --runtime native --seed 3 --lanes 2','27e2acb1b06f43a1144aa96786dc68f0cb699923',NULL,'fb8e6be64354',50,NULL,'pass','',NULL,'q16.16',79,24,6.15787614786386171923e-06,0.02,1.03273512399994160659e+00,0.0,8.42065000006186892278e-03);
INSERT INTO "runs" VALUES(10,'d3f11ce3d5cc','running',1798373013.53302,1798373013.55201,NULL,'{"model":"@FILES@/dense.json","runtime":"native","seed":4,"lanes":2}','farm submit @FILES@/dense.json --runtime native --seed 4 --lanes 2','@FILES@','dense.json','verilator','pipelined','4','c5eaef6ebb934f0e00688e0abe6f2c0e39bf52d6','@COMPILER@','0.7.1','','','checks','1846bc91683c','dense.json --runtime native --seed 4 --lanes 2','ab02a9e246dc8c10db1be44e352c27ad193e061d',NULL,'fb8e6be64354',50,NULL,NULL,'',NULL,'',0,0,NULL,NULL,0.0,0.0,0.0);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE tasks (
	run TEXT NOT NULL, 
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	estimate DOUBLE NOT NULL, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	faults INTEGER NOT NULL, 
	worker TEXT, 
	queued DOUBLE, 
	started DOUBLE, 
	finished DOUBLE, 
	failed BOOLEAN NOT NULL, 
	reused BOOLEAN NOT NULL, 
	result TEXT, 
	PRIMARY KEY (run, id), 
	FOREIGN KEY(run) REFERENCES runs (id)
);
INSERT INTO "tasks" VALUES('53c4e8ef0321','reference','reference','TVM',2.1000006496,'done',1,0,'0a9a65467a09',1.79837298169199371342e+09,1.79837298175399303437e+09,1798372983.51202,0,0,'{"type":"referenced","reference":"f0890185df9f8b19a6452e7d6135922163b6f0af","seconds":1.7420154799999636,"reused":false}');
INSERT INTO "tasks" VALUES('53c4e8ef0321','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'done',1,0,'0a9a65467a09',1.79837298169601702687e+09,1.79837298175101566316e+09,1.79837298350598526002e+09,0,0,'{"type":"built","verilog":"49fc4d77b08c4c7a3633742d17f9992c6308e128","binary":"982660fc300e5217c681d148f41c62b35e6fd712","key":"8f17c55566c0d02bf74b6a5ffeb74663e5ce3638","seconds":1.6673867140000311,"reused":false,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('53c4e8ef0321','tile-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'0a9a65467a09',1.79837298351298570638e+09,1.79837298353398752212e+09,1.7983729835559949875e+09,0,0,'{"type":"simulated","status":"done","cycles":79,"seconds":0.0025235650000468013,"reused":false,"comparisons":[{"memory":"result0","image":"8390e622ca08b47ce61f4594578d1289d61badb2","elements":6,"mismatches":0,"difference":null,"difference_map":null}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('53c4e8ef0321','stress-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'0a9a65467a09',1.79837298351399159433e+09,1.7983729835320160389e+09,1.798372983559012413e+09,0,0,'{"type":"simulated","status":"done","cycles":79,"seconds":0.0044257829999878595,"reused":false,"comparisons":[{"memory":"result0","image":"9c143b1f4056f0cfd5a539c04e59de3ecbd2c8df","elements":6,"mismatches":0,"difference":null,"difference_map":null}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('9acac3248942','build-7e8809052009','build','build 1',1.52043333333333330337e+00,'done',1,0,'3d3446a2add8',1.79837298442201328277e+09,1.79837298446401643754e+09,1.7983729853130161762e+09,0,0,'{"type":"built","verilog":"cb402be6f9e389105df3f9ccc02e9506681f7fb7","binary":"fa9223622657723164846bfdecb5e7cb60763381","key":"3c08f75c5e5d66ad273aa8c71ddba27ed61833fe","seconds":0.8059285919999866,"reused":false,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('9acac3248942','tile-0','simulate','readers',0.200000016,'done',1,0,'3d3446a2add8',1.79837298531398177142e+09,1.79837298532999467848e+09,1.7983729853460073471e+09,0,0,'{"type":"simulated","status":"done","cycles":1,"seconds":0.003692240000077618,"reused":false,"comparisons":[{"memory":"out","image":"d82cb4e06cc72700b1d81c2941f8c45dca15f10b","elements":1,"mismatches":1,"difference":{"tensor":"out","index":[0],"expected":21.0,"actual":7.0,"expected_raw":21,"actual_raw":7},"difference_map":{"tensor":"out","rows":"row","columns":"element","counts":[[1]]}}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('627c48bcfbd7','build-dfdb5574c52f','build','build 1',1.51563333333333338792e+00,'done',1,0,'e504ef72c921',1.79837299316998434073e+09,1.79837299319999814033e+09,1.79837299400099968915e+09,0,0,'{"type":"built","verilog":"12da2e9eab586876aa411b8875f29ee14db8562c","binary":"b7153a6853e0a762c9a0a36eefb5448018255153","key":"7fd1e1726d64fee92c835df1df82ede0bbabdc75","seconds":0.7607666730000346,"reused":false,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('627c48bcfbd7','tile-0','simulate','adder',2.00000032000000022014e-01,'done',1,0,'e504ef72c921',1.7983729940020055771e+09,1.79837299401898384094e+09,1.79837299403101348875e+09,0,0,'{"type":"simulated","status":"done","cycles":1,"seconds":0.002107564999960232,"reused":false,"comparisons":[{"memory":"x","image":"0e13f1a624bcbd77460f9d1006fe505960fb36b4","elements":1,"mismatches":0,"difference":null,"difference_map":null},{"memory":"y","image":"ec7d34384eeceecfb27705c149d1b88381aa838a","elements":1,"mismatches":0,"difference":null,"difference_map":null}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('815539cd1273','reference','reference','TVM',2.1000006496,'done',1,0,'52a6bca5c951',1.79837299956898403162e+09,1.79837299961798787115e+09,1.79837299965600824359e+09,0,1,'{"type":"referenced","reference":"f0890185df9f8b19a6452e7d6135922163b6f0af","seconds":0.0,"reused":true}');
INSERT INTO "tasks" VALUES('815539cd1273','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'done',1,0,'52a6bca5c951',1.79837299957200145725e+09,1.79837299961199307447e+09,1.79837299964800167084e+09,0,1,'{"type":"built","verilog":"49fc4d77b08c4c7a3633742d17f9992c6308e128","binary":"982660fc300e5217c681d148f41c62b35e6fd712","key":"8f17c55566c0d02bf74b6a5ffeb74663e5ce3638","seconds":0.0,"reused":true,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('815539cd1273','tile-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'52a6bca5c951',1.79837299965701389314e+09,1.7983729996900053024e+09,1.79837299971398401261e+09,0,0,'{"type":"simulated","status":"hang","cycles":5,"seconds":0.0036975470000015775,"reused":false,"comparisons":[],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('815539cd1273','stress-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'52a6bca5c951',1.79837299965801978109e+09,1.79837299968598175051e+09,1.79837299970899534224e+09,0,0,'{"type":"simulated","status":"hang","cycles":5,"seconds":0.002355098999942129,"reused":false,"comparisons":[],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('efa620add708','reference','reference','TVM',2.1000006496,'done',1,0,'e7250f587075',1.79837300321201372151e+09,1.79837300344001507759e+09,1.79837300448301887515e+09,0,0,'{"type":"referenced","reference":"d0774ca71d86fa7244123161e6ff3f63a6e7c44a","seconds":1.0342589549999275,"reused":false}');
INSERT INTO "tasks" VALUES('efa620add708','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'skipped',1,0,NULL,1.79837300321599698063e+09,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('efa620add708','tile-0','simulate','h',2.00006240000000029555e-01,'skipped',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('efa620add708','stress-0','simulate','h',2.00006240000000029555e-01,'skipped',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('3977a5ef51d8','reference','reference','TVM',2.1000006496,'running',1,0,'e7250f587075',1.79837300890101933477e+09,1.7983730090959892273e+09,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('3977a5ef51d8','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'queued',1,0,NULL,1.79837300890500259402e+09,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('3977a5ef51d8','tile-0','simulate','h',2.00006240000000029555e-01,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('3977a5ef51d8','stress-0','simulate','h',2.00006240000000029555e-01,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('32e63052f82c','reference','reference','TVM',2.05000004,'queued',1,0,NULL,1.79837301078199887282e+09,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('32e63052f82c','build-9147fc07d81c','build','build 1',1.51563333333333338792e+00,'queued',1,0,NULL,1.79837301078598213194e+09,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('32e63052f82c','tile-0','simulate','adder.futil',2.00003032000000025014e-01,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('d46af6dfe209','build-81a320910644','build','build 1',1.5278,'queued',1,0,NULL,1.79837301151798367501e+09,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('d46af6dfe209','tile-0','simulate','twice',0.200000048,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('0783d641a72e','reference','reference','TVM',2.1000006496,'done',1,0,'fb8e6be64354',1.79837301237901306155e+09,1.79837301240701532365e+09,1.79837301345001912122e+09,0,0,'{"type":"referenced","reference":"f11f4da3605c6d68b86df37cdfa6e80e2dbe1df0","seconds":1.0327351239999416,"reused":false}');
INSERT INTO "tasks" VALUES('0783d641a72e','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'done',1,0,'fb8e6be64354',1.79837301238299608228e+09,1.79837301241401576997e+09,1.7983730124600024223e+09,0,1,'{"type":"built","verilog":"49fc4d77b08c4c7a3633742d17f9992c6308e128","binary":"982660fc300e5217c681d148f41c62b35e6fd712","key":"8f17c55566c0d02bf74b6a5ffeb74663e5ce3638","seconds":0.0,"reused":true,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('0783d641a72e','tile-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'fb8e6be64354',1.79837301345098471644e+09,1.79837301346800327306e+09,1.79837301350200033187e+09,0,0,'{"type":"simulated","status":"done","cycles":79,"seconds":0.004990833000078965,"reused":false,"comparisons":[{"memory":"result0","image":"e32336f1b412527c9b1fae4a00c9c62e2bfd51a2","elements":6,"mismatches":0,"difference":null,"difference_map":null}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('0783d641a72e','stress-0','simulate','h',2.00006240000000029555e-01,'done',1,0,'fb8e6be64354',1.79837301345199060444e+09,1.79837301347299218174e+09,1.79837301349399375917e+09,0,0,'{"type":"simulated","status":"done","cycles":79,"seconds":0.0034298169999829042,"reused":false,"comparisons":[{"memory":"result0","image":"4e06894c7be989cfa4932e745e76307e8684b344","elements":6,"mismatches":0,"difference":null,"difference_map":null}],"fault":"","log":"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9","waves":null}');
INSERT INTO "tasks" VALUES('d3f11ce3d5cc','reference','reference','TVM',2.1000006496,'running',1,0,'fb8e6be64354',1.79837301353499150278e+09,1.79837301355599308008e+09,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('d3f11ce3d5cc','build-aee4c27388f6','build','build 1',2.18759999999999976694e+00,'done',1,0,'fb8e6be64354',1.79837301353700304033e+09,1798373013.55201,1.79837301355901050571e+09,0,1,'{"type":"built","verilog":"49fc4d77b08c4c7a3633742d17f9992c6308e128","binary":"982660fc300e5217c681d148f41c62b35e6fd712","key":"8f17c55566c0d02bf74b6a5ffeb74663e5ce3638","seconds":0.0,"reused":true,"versions":{"verilator":"5.052","iverilog":"13.0","gxx":"15.3.0","cocotb":"2.0.1","runtime":"native"}}');
INSERT INTO "tasks" VALUES('d3f11ce3d5cc','tile-0','simulate','h',2.00006240000000029555e-01,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "tasks" VALUES('d3f11ce3d5cc','stress-0','simulate','h',2.00006240000000029555e-01,'waiting',0,0,NULL,NULL,NULL,NULL,0,0,NULL);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	host TEXT NOT NULL, 
	process_table TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	slots INTEGER NOT NULL, 
	memory_bytes BIGINT NOT NULL, 
	started DOUBLE NOT NULL, 
	heartbeat DOUBLE NOT NULL, 
	expires DOUBLE NOT NULL, 
	reaped BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('e7250f587075','shared','lab','an-earlier-boot/1',12824,1,20218829209,1.79837300039899349209e+09,1.79837301242001056673e+09,1.79837303242001056674e+09,0);
INSERT INTO "workers" VALUES('fb8e6be64354','fb8e6be64354','lab','an-earlier-boot/1',12872,2,20218829209,1.79837301235499382023e+09,1.79837301235499382023e+09,1.79837303235499382019e+09,0);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('3977a5ef51d8/reference/1','{"namedArgs":{},"positionalArgs":["3977a5ef51d8","reference",1]}',1798373008000);
INSERT INTO "workflow_input" VALUES('3977a5ef51d8/build-aee4c27388f6/1','{"namedArgs":{},"positionalArgs":["3977a5ef51d8","build-aee4c27388f6",1]}',1798373008000);
INSERT INTO "workflow_input" VALUES('32e63052f82c/reference/1','{"namedArgs":{},"positionalArgs":["32e63052f82c","reference",1]}',1798373010000);
INSERT INTO "workflow_input" VALUES('32e63052f82c/build-9147fc07d81c/1','{"namedArgs":{},"positionalArgs":["32e63052f82c","build-9147fc07d81c",1]}',1798373010000);
INSERT INTO "workflow_input" VALUES('d46af6dfe209/build-81a320910644/1','{"namedArgs":{},"positionalArgs":["d46af6dfe209","build-81a320910644",1]}',1798373011000);
INSERT INTO "workflow_input" VALUES('0783d641a72e/reference/1','{"namedArgs":{},"positionalArgs":["0783d641a72e","reference",1]}',1798373012000);
INSERT INTO "workflow_input" VALUES('0783d641a72e/tile-0/1','{"namedArgs":{},"positionalArgs":["0783d641a72e","tile-0",1]}',1798373013000);
INSERT INTO "workflow_input" VALUES('0783d641a72e/stress-0/1','{"namedArgs":{},"positionalArgs":["0783d641a72e","stress-0",1]}',1798373013000);
INSERT INTO "workflow_input" VALUES('d3f11ce3d5cc/reference/1','{"namedArgs":{},"positionalArgs":["d3f11ce3d5cc","reference",1]}',1798373013000);
INSERT INTO "workflow_input" VALUES('d3f11ce3d5cc/build-aee4c27388f6/1','{"namedArgs":{},"positionalArgs":["d3f11ce3d5cc","build-aee4c27388f6",1]}',1798373013000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('0783d641a72e/reference/1','null',NULL,1798373013000);
INSERT INTO "workflow_output" VALUES('0783d641a72e/stress-0/1','null',NULL,1798373013000);
INSERT INTO "workflow_output" VALUES('0783d641a72e/tile-0/1','null',NULL,1798373013000);
INSERT INTO "workflow_output" VALUES('d3f11ce3d5cc/build-aee4c27388f6/1','null',NULL,1798373013000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('3977a5ef51d8/reference/1','PENDING','task',NULL,NULL,NULL,NULL,NULL,NULL,'e7250f587075',1798373008000,1798373009000,'1',NULL,NULL,NULL,1,'shared',NULL,NULL,NULL,1798373009000,NULL,200006001,NULL,NULL,'c2767b91-f6bc-403e-bce3-5de7b4ae44d6',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','11e3a57c-f96d-424c-9659-1f9ebad63b2f',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('3977a5ef51d8/build-aee4c27388f6/1','ENQUEUED','task',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798373008000,1798373008000,'1',NULL,NULL,NULL,0,'shared',NULL,NULL,NULL,NULL,NULL,200006251,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','e2f4b497-9bf6-4c47-a266-f813812338fa',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('32e63052f82c/reference/1','ENQUEUED','task',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798373010000,1798373010000,'1',NULL,NULL,NULL,0,'shared',NULL,NULL,NULL,NULL,NULL,200007001,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','86de7e1a-b10c-4c0c-ac12-8fd197708446',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('32e63052f82c/build-9147fc07d81c/1','ENQUEUED','task',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798373010000,1798373010000,'1',NULL,NULL,NULL,0,'shared',NULL,NULL,NULL,NULL,NULL,200007334,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','5d9f5b1b-1728-4c0e-aa47-f9f072a1cff1',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d46af6dfe209/build-81a320910644/1','ENQUEUED','task',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798373011000,1798373011000,'1',NULL,NULL,NULL,0,'shared',NULL,NULL,NULL,NULL,NULL,200008001,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','a11ce8dc-c867-4ed6-badc-343ce75da2f3',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('0783d641a72e/reference/1','SUCCESS','task',NULL,NULL,NULL,NULL,NULL,NULL,'fb8e6be64354',1798373012000,1798373013000,'1',NULL,NULL,NULL,1,'fb8e6be64354',NULL,NULL,NULL,1798373012000,NULL,1000009001,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798373013000,'null',NULL,NULL,0,'calyx-farm','bd94d040-b544-439f-8851-cf7dcd7f6006',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('0783d641a72e/tile-0/1','SUCCESS','task',NULL,NULL,NULL,NULL,NULL,NULL,'fb8e6be64354',1798373013000,1798373013000,'1',NULL,NULL,NULL,1,'fb8e6be64354',NULL,NULL,NULL,1798373013000,NULL,1000009501,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798373013000,'null',NULL,NULL,0,'calyx-farm','6c72f6cd-14e4-436d-8e7a-61926db58eff',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('0783d641a72e/stress-0/1','SUCCESS','task',NULL,NULL,NULL,NULL,NULL,NULL,'fb8e6be64354',1798373013000,1798373013000,'1',NULL,NULL,NULL,1,'fb8e6be64354',NULL,NULL,NULL,1798373013000,NULL,1000009751,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798373013000,'null',NULL,NULL,0,'calyx-farm','70d18372-1e5b-4f2b-913d-a4e81491a994',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d3f11ce3d5cc/reference/1','PENDING','task',NULL,NULL,NULL,NULL,NULL,NULL,'fb8e6be64354',1798373013000,1798373013000,'1',NULL,NULL,NULL,1,'fb8e6be64354',NULL,NULL,NULL,1798373013000,NULL,1000010001,NULL,NULL,'5d922fdc-5a9b-4fc8-a52c-15cfcab7b256',NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'calyx-farm','de07e10c-2897-45e3-ada9-c657cd9f013e',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('d3f11ce3d5cc/build-aee4c27388f6/1','SUCCESS','task',NULL,NULL,NULL,NULL,NULL,NULL,'fb8e6be64354',1798373013000,1798373013000,'1',NULL,NULL,NULL,1,'fb8e6be64354',NULL,NULL,NULL,1798373013000,NULL,1000010251,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798373013000,'null',NULL,NULL,0,'calyx-farm','fdb3cbcf-7caa-4406-8724-7bb158cfe309',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX job_runs_by_job ON job_runs (job, created);
CREATE INDEX runs_by_series ON runs (series, number);
CREATE INDEX runs_by_cell ON runs (job, cell, number);
CREATE INDEX runs_by_verdict ON runs (verdict, number);
CREATE INDEX runs_by_job_run ON runs (job_run);
CREATE INDEX runs_by_signature ON runs (signature, number);
CREATE INDEX runs_by_model ON runs (model, number);
CREATE INDEX runs_by_state ON runs (state);
CREATE INDEX tasks_by_state ON tasks (state, run);
CREATE INDEX attachments_by_kind ON attachments (kind, created);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;

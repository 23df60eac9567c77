// The part of the harness that no design changes, compiled once with Verilator's runtime.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <fstream>
#include <vector>

namespace farm {

Memory* memories;
bool stopped;

namespace {

constexpr int harness_failed = 70;
constexpr size_t max_printed = 1 << 20;

std::vector<Memory> table;
std::vector<uint32_t> nowhere;
std::string fault, last_printed;
size_t printed;
bool armed;

[[noreturn]] void give_up(const std::string& what) {
    perror(what.c_str());
    _exit(harness_failed);
}

uint32_t* map(const std::string& path, size_t bytes, bool writable) {
    const int file = open(path.c_str(), writable ? O_RDWR : O_RDONLY);
    if (file < 0 || lseek(file, 0, SEEK_END) != static_cast<off_t>(bytes)) give_up(path);
    const int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    void* data = mmap(nullptr, bytes, protection, MAP_SHARED | MAP_POPULATE, file, 0);
    if (data == MAP_FAILED) give_up(path);
    close(file);
    return static_cast<uint32_t*>(data);
}

void find_gaps(const Memory& memory) {
    const uint8_t* begin = memory.written;
    const uint8_t* end = begin + memory.words;
    if (const auto gaps = std::count(begin, end, 0)) {
        stop("left " + std::to_string(gaps) + " of the " + std::to_string(memory.words)
             + " words of " + memory.name + " unwritten, the first at address "
             + std::to_string(std::find(begin, end, 0) - begin));
    }
}

}  // namespace

void stop(const std::string& reason) {
    if (armed && !stopped) {
        fault = reason;
        stopped = true;
    }
}

int print(const char* format, ...) {
    if (!armed || printed > max_printed) return 0;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    last_printed = text;
    printed += last_printed.size();
    fputs(text, stdout);
    return length;
}

uint32_t* out_of_bounds(const Memory& memory, const char* access, uint64_t address) {
    stop(std::string(access) + " address " + std::to_string(address) + " of " + memory.name
         + ", which has " + std::to_string(memory.words) + " words");
    return nowhere.data();
}

uint32_t* write(unsigned index, uint64_t address) {
    const Memory& memory = memories[index];
    if (memory.role == Role::input) {
        stop("wrote to address " + std::to_string(address) + " of the input " + memory.name);
        return nowhere.data();
    }
    if (address >= memory.words) return out_of_bounds(memory, "wrote to", address);
    memory.written[address] = 1;
    return memory.data ? memory.data + address * memory.chunks : nowhere.data();
}

uint64_t prepare(VerilatedContext& context, int argc, char** argv, Window& waves) {
    context.threads(1);
    context.randReset(2);
    context.randSeed(1);
    context.commandArgs(argc, argv);

    std::ifstream plan("plan.txt");
    uint64_t cycle_limit, words, chunks;
    bool ports;
    if (!(plan >> cycle_limit >> waves.first >> waves.last >> ports)) give_up("plan.txt");
    for (std::string name, kind; plan >> name >> kind >> words >> chunks;) {
        const Role role = kind == "input" ? Role::input : kind == "output" ? Role::output : Role::free;
        const bool writable = role != Role::input;
        uint32_t* data = ports ? map(name + ".bin", 4 * words * chunks, writable) : nullptr;
        uint8_t* written = writable ? new uint8_t[words]() : nullptr;
        table.push_back({strdup(name.c_str()), role, words, chunks, data, written});
        nowhere.resize(std::max<size_t>(nowhere.size(), chunks));
    }
    memories = table.data();
    return cycle_limit;
}

void arm() { armed = true; }

int conclude(bool done, uint64_t cycles) {
    std::ofstream written("written.txt");
    for (const Memory& memory : table) {
        if (done && memory.role == Role::output) find_gaps(memory);
        if (memory.role == Role::free && std::memchr(memory.written, 1, memory.words)) {
            written << memory.name << '\n';
        }
    }
    written.close();
    if (!written) give_up("written.txt");
    std::ofstream result("result.txt");
    result << (stopped ? "fault" : done ? "done" : "hang") << '\n' << cycles << '\n' << fault;
    result << "\nend";
    result.close();
    if (!result) give_up("result.txt");
    return 0;
}

}  // namespace farm

void vl_stop(const char*, int, const char*) { farm::stop("failed an assertion: " + farm::last_printed); }

void vl_stop_maybe(const char* file, int line, const char* scope, bool) { vl_stop(file, line, scope); }

void vl_finish(const char*, int, const char*) { farm::stop("called $finish before it was done"); }

// What the Verilated wrapper calls to reach its memories. It moves words and checks accesses;
// it never computes with them.

#include <cstdint>
#include <string>

namespace farm {
int print(const char* format, ...);
}
#define VL_PRINTF farm::print
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_USER_STOP_MAYBE
#define VL_TIME_CONTEXT

#include "verilated.h"

void vl_stop_maybe(const char* file, int line, const char* scope, bool maybe);

// The same value as Verilator's own sign extension, in a form that GCC makes one instruction of.
#define VL_EXTENDS_QI(to, from, value) \
    (static_cast<QData>(static_cast<int64_t>(QData(value) << (64 - (from))) >> (64 - (from))))
// At full width a product needs no sign extension, which GCC would otherwise keep in vector code.
#define VL_MULS_QQQ(width, left, right) \
    ((width) == 64 ? QData(left) * QData(right) : (VL_MULS_QQQ)(width, left, right))

// A whole chunk of a wide signal is one store, so that a loop of them becomes a copy.
#define VL_ASSIGNSEL_WI(width, bits, low, signal, value) \
    ((bits) == 32 && (low) % 32 == 0 ? void((signal)[(low) / 32] = (value)) \
                                     : (VL_ASSIGNSEL_WI)(width, bits, low, signal, value))

namespace farm {

enum class Role { input, output, free };

struct Memory {
    const char* name;
    Role role;
    uint64_t words;
    uint64_t chunks;
    uint32_t* data;  // Null where the design holds the memory itself.
    uint8_t* written;
};

struct Window {
    uint64_t first, last;
};

extern Memory* memories;
extern bool stopped;

void stop(const std::string& fault);
uint32_t* out_of_bounds(const Memory& memory, const char* access, uint64_t address);
uint32_t* write(unsigned index, uint64_t address);

inline uint32_t* read(unsigned index, uint64_t address) {
    const Memory& memory = memories[index];
    if (VL_UNLIKELY(address >= memory.words)) return out_of_bounds(memory, "read", address);
    return memory.data + address * memory.chunks;
}

// No signal has this type, so GCC knows that none overlaps a word, and copies words in vectors.
enum class Chunk : uint32_t {};

inline uint32_t load(QData word, unsigned chunk) {
    return static_cast<uint32_t>(reinterpret_cast<const Chunk*>(word)[chunk]);
}

inline void store(QData word, unsigned chunk, uint32_t bits) {
    reinterpret_cast<Chunk*>(word)[chunk] = Chunk{bits};
}

// Reads the plan, maps the memories, and returns the cycle limit.
uint64_t prepare(VerilatedContext& context, int argc, char** argv, Window& waves);
// Until this is called, assertions are ignored: random state breaks them before the reset.
void arm();
int conclude(bool done, uint64_t cycles);

}  // namespace farm

// The clock loop, compiled in one unit with each design.
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

// Runs Verilator's scheduling regions in the order that `eval` does, until all are quiet. `eval`
// reaches them through virtual calls and two locks, which costs as much as 64 lanes do.
// These names are Verilator's internals, and so depend on its pinned version.
static inline void settle(Vtop___024root* root) {
    constexpr int convergence_limit = 10000;
    int rounds = 0;
    const auto again = [&](bool active) {
        if (VL_LIKELY(!active || ++rounds < convergence_limit)) return active;
        farm::stop("has a combinational loop that never settles");
        return false;
    };
    Vtop___024root___eval_sample(root);
    for (bool first = true; again(Vtop___024root___eval_ico(root, first));) first = false;
    do {
        while (again(Vtop___024root___eval_act(root))) {}
    } while (again(Vtop___024root___eval_inact(root) || Vtop___024root___eval_nba(root)
                   || Vtop___024root___eval_obs(root) || Vtop___024root___eval_react(root)));
    Vtop___024root___eval_postponed(root);
}

int main(int argc, char** argv) {
    VerilatedContext context;
    farm::Window waves;
    const uint64_t cycle_limit = farm::prepare(context, argc, argv, waves);
    context.traceEverOn(VM_TRACE);
    // A smart pointer to each model would be a tenth of a shared build.
    Vtop model(&context);
    Vtop* const top = &model;
    uint64_t cycles = 0;
#if VM_TRACE
    VerilatedFstC trace;
    top->trace(&trace, 99);
    trace.open("waves.fst");
#endif

    top->clk = false;
    top->eval();
    Vtop___024root* const root = top->rootp;
    const auto edge = [&](bool level) {
        top->clk = level;
        settle(root);
#if VM_TRACE
        if (top->running && waves.first <= cycles && cycles <= waves.last) {
            trace.dump(2 * cycles + !level);
        }
#endif
    };

    do {
        edge(false);
        edge(true);
    } while (!top->running);
    farm::arm();
    // Counts the rising edges from `go` to `done`, as Calyx's own testbench does.
    while (!top->done && !farm::stopped && cycles < cycle_limit) {
        edge(false);
        ++cycles;
        edge(true);
    }

    const bool done = top->done;
    top->final();
#if VM_TRACE
    trace.close();
#endif
    return farm::conclude(done, cycles);
}

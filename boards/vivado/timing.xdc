# The processor's IP creates the one clock, at the frequency in settings.tcl, and Vivado follows it
# through the shell's BUFGCE. The design has no pins of its own.
#
# There are no false or multicycle paths, on purpose. A core cycle takes three of the shell's, but
# the sequencer gives the paths between the gated and the free clock only one.

# A margin, so that a design which barely meets timing cannot pass for a fault of the compiler.
set_clock_uncertainty -setup 0.200 [all_clocks]

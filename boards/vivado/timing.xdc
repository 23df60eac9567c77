# The processor's IP creates the free clock, at the frequency in settings.tcl. The design has no pins.

# The core's clock is the free one with edges left out. On a 7-series, the BUFGCE becomes a BUFGCTRL,
# whose input is I0.
set gate [get_cells -hierarchical -filter {NAME =~ */sequencer/gate/buffer}]
create_generated_clock -name core_clk -divide_by 1 \
    -source [get_pins -of_objects $gate -filter {REF_PIN_NAME == I || REF_PIN_NAME == I0}] \
    [get_pins -of_objects $gate -filter {REF_PIN_NAME == O}]

# There are no false or multicycle paths, on purpose. A core cycle takes three of the shell's, but
# the sequencer gives the paths between the two clocks only one, and so it does all paths in reset.

# A margin, so that a design which barely meets timing cannot pass for a fault of the compiler.
set_clock_uncertainty -setup 0.200 -from [all_clocks] -to [all_clocks]

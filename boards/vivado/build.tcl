# Builds the shell into a Zynq system:  vivado -mode batch -source build.tcl [-tclargs FOLDER]
# FOLDER holds board files that Vivado lacks.
# Leaves shell.bit, shell.hwh, two reports and, last of all, result.txt.

set board_folders {}
foreach folder $argv { lappend board_folders [file normalize $folder] }
cd [file dirname [file normalize [info script]]]
file delete shell.bit shell.hwh result.txt
source settings.tcl

proc newest {names} {
    return [lindex [lsort -dictionary $names] end]
}

proc add_ip {name instance} {
    set definition [newest [get_ipdefs -all -filter "NAME == $name"]]
    return [create_bd_cell -type ip -vlnv $definition $instance]
}

proc configure {cell settings} {
    dict for {name value} $settings {
        lappend properties CONFIG.$name $value
    }
    set_property -dict $properties $cell
}

# Each of these two returns the names of the processor's pins.
proc configure_processing_system7 {cell clock_mhz bus_bits} {
    apply_bd_automation -rule xilinx.com:bd_rule:processing_system7 -config {
        make_external "FIXED_IO, DDR" apply_board_preset "1" Master "Disable" Slave "Disable"
    } $cell
    configure $cell [list \
        PCW_USE_M_AXI_GP0 1 \
        PCW_USE_S_AXI_HP0 1 \
        PCW_S_AXI_HP0_DATA_WIDTH $bus_bits \
        PCW_FPGA0_PERIPHERAL_FREQMHZ $clock_mhz]
    return {
        clock FCLK_CLK0 reset FCLK_RESET0_N
        control M_AXI_GP0 control_clock M_AXI_GP0_ACLK
        ddr S_AXI_HP0 ddr_clock S_AXI_HP0_ACLK
    }
}

proc configure_zynq_ultra_ps_e {cell clock_mhz bus_bits} {
    apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e \
        -config {apply_board_preset "1"} $cell
    configure $cell [list \
        PSU__USE__M_AXI_GP0 1 \
        PSU__USE__M_AXI_GP1 0 \
        PSU__USE__M_AXI_GP2 0 \
        PSU__USE__S_AXI_GP2 1 \
        PSU__SAXIGP2__DATA_WIDTH $bus_bits \
        PSU__FPGA_PL0_ENABLE 1 \
        PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ $clock_mhz]
    return {
        clock pl_clk0 reset pl_resetn0
        control M_AXI_HPM0_FPD control_clock maxihpm0_fpd_aclk
        ddr S_AXI_HP0_FPD ddr_clock saxihp0_fpd_aclk
    }
}

# A SmartConnect converts between AXI versions and widths.
proc bridge {name master slave} {
    configure [add_ip smartconnect $name] {NUM_SI 1 NUM_MI 1}
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $name/S00_AXI]
    connect_bd_intf_net [get_bd_intf_pins $name/M00_AXI] [get_bd_intf_pins $slave]
}

proc drive {source args} {
    foreach sink $args {
        connect_bd_net [get_bd_pins $source] [get_bd_pins $sink]
    }
}

proc worst_slack {check} {
    return [get_property SLACK [get_timing_paths -max_paths 1 -nworst 1 $check]]
}

# A path that has no clock has no slack either, so the worst slack says nothing of it.
proc untimed_pins {} {
    set checks {no_clock unconstrained_internal_endpoints}
    set report [check_timing -override_defaults $checks -return_string]
    set pins 0
    foreach check $checks {
        if {![regexp "checking $check \\((\\d+)\\)" $report -> count]} {
            error "check_timing reported nothing on $check"
        }
        incr pins $count
    }
    return $pins
}

# In batch mode, Vivado does not look among the boards that were installed from its store.
catch { lappend board_folders [get_property LOCAL_ROOT_DIR [xhub::get_xstores xilinx_board_store]] }
set_param board.repoPaths [concat $board_folders [get_param board.repoPaths]]
set board [newest [get_board_parts -quiet $board_part]]
if {$board eq ""} {
    puts "FARM SETUP: Vivado has no board files for $board_part, and --board-files names none"
    exit 1
}
create_project shell project -part $part -force
set_property board_part $board [current_project]
add_files -norecurse $sources
add_files -fileset constrs_1 -norecurse timing.xdc
# The processor's own constraints, which create the clock, must be read first.
set_property -dict {PROCESSING_ORDER LATE USED_IN_SYNTHESIS false} [get_files timing.xdc]
update_compile_order -fileset sources_1

create_bd_design system
set pins [configure_$processor [add_ip $processor ps] $clock_mhz $bus_bits]
create_bd_cell -type module -reference farm_shell farm_shell_0
add_ip proc_sys_reset resets
bridge control ps/[dict get $pins control] farm_shell_0/s_axi
bridge ddr farm_shell_0/m_axi ps/[dict get $pins ddr]
drive ps/[dict get $pins clock] \
    ps/[dict get $pins control_clock] ps/[dict get $pins ddr_clock] \
    resets/slowest_sync_clk control/aclk ddr/aclk farm_shell_0/aclk
drive ps/[dict get $pins reset] resets/ext_reset_in
drive resets/peripheral_aresetn control/aresetn ddr/aresetn farm_shell_0/aresetn
assign_bd_address -offset $control_address -range 4K \
    -target_address_space [get_bd_addr_spaces ps/Data] [get_bd_addr_segs farm_shell_0/s_axi/reg0]
assign_bd_address
validate_bd_design
save_bd_design

add_files -norecurse [make_wrapper -files [get_files system.bd] -top]
set_property top system_wrapper [current_fileset]
update_compile_order -fileset sources_1
launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    puts "ERROR: implementation stopped: [get_property STATUS [get_runs impl_1]]"
    exit 1
}

# Vivado writes a bitstream even when timing fails, so the farm judges the slack.
open_run impl_1
report_timing_summary -file timing.rpt
report_utilization -file utilization.rpt
file copy project/shell.runs/impl_1/system_wrapper.bit shell.bit
file copy [lindex [glob project/shell.{gen,srcs}/sources_1/bd/system/hw_handoff/system.hwh] 0] \
    shell.hwh
# The processor's PLL gives a frequency near the one that was asked for, and that is what is timed.
set shell_clock [get_clocks -of_objects [get_pins system_i/farm_shell_0/aclk]]
set findings [list [version -short] [worst_slack -setup] [worst_slack -hold] \
    [get_property STATS.TPWS [get_runs impl_1]] [untimed_pins] \
    [get_property PERIOD $shell_clock] end]
set result [open result.txt w]
puts $result [join $findings \n]
close $result

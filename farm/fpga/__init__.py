"""The hardware around a design on an FPGA: how it is generated, built, sized and driven."""

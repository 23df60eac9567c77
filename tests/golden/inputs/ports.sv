module main(
  input logic go,
  input logic clk,
  input logic reset,
  output logic done,
  output logic [31:0] operand0_addr0,
  output logic operand0_content_en,
  output logic operand0_write_en,
  output logic [15:0] operand0_write_data,
  input logic [15:0] operand0_read_data,
  input logic operand0_done,
  output logic [31:0] result_addr0,
  output logic result_content_en,
  output logic result_write_en,
  output logic [39:0] result_write_data,
  input logic [39:0] result_read_data,
  input logic result_done
);
// COMPONENT START: main
assign operand0_addr0 = 32'd0;
assign operand0_content_en = go;
assign result_addr0 = 32'd0;
assign result_content_en = operand0_done;
assign result_write_en = operand0_done;
assign result_write_data = {24'd0, operand0_read_data};
assign done = result_done;
// COMPONENT END: main
endmodule

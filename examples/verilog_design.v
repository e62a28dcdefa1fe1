// Basin's core in plain Verilog: names the shape of eight noisy samples.
//
//   basin store examples/shapes.csv -o shapes.npz
//   basin export shapes.npz --name shapes --lanes 8 --stream-width 64 -o shapes
//   iverilog examples/verilog_design.v shapes/basin_shapes.v && vvp a.out
module verilog_design;
  localparam [63:0] RECALL = 64'd4;  // the header: this opcode, no flags, tag 0
  localparam [63:0] SAMPLES = {8'd9, 8'd70, 8'd0, 8'd240, 8'd251, 8'd160, 8'd99, 8'd255};  // first is lowest

  reg clk = 0, rst = 1;
  reg [1:0] beat = 0;
  wire ready, valid;
  wire [63:0] reply;
  always #5 clk = !clk;

  basin_shapes memory (
      .clk(clk), .rst(rst),
      .request_valid(!rst && beat < 2), .request_ready(ready), .request_data(beat == 0 ? RECALL : SAMPLES),
      .request_keep(8'hff), .request_last(beat == 1), .request_bad(1'b0),
      .reply_valid(valid), .reply_ready(1'b1), .reply_data(reply), .reply_keep(), .reply_last()
  );

  always @(posedge clk) begin
    rst <= 0;
    if (!rst && ready && beat < 2) beat <= beat + 1;
    if (valid) begin  // a reply's first beat has the status and the index
      $display("status %0d, pattern %0d", reply[15:8], reply[63:32]);
      $finish;
    end
  end
endmodule

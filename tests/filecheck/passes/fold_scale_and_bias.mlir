// RUN: gpu-opt --fold-scale-and-bias --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @add_then_mul_after(
func.func @add_then_mul_after(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x2xf32> {
  // CHECK-NEXT{LITERAL}: dense<[[[[2.0]]], [[[6.0]]]]>
  // CHECK-NEXT: dense<[20.0, 60.0]>
  // CHECK-NEXT: %y = tflgpu.conv2d %x, %w,
  // CHECK-NEXT: func.return %y
  %w = tflgpu.constant dense<[[[[1.0]]], [[[2.0]]]]> : tensor<2x1x1x1xf32>
  %shift = tflgpu.constant dense<[[10.0, 20.0]]> : tensor<1x2xf32>
  %scale = tflgpu.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %a = tflgpu.conv2d %x, %w : (tensor<1x3x3x1xf32>, tensor<2x1x1x1xf32>) -> tensor<1x3x3x2xf32>
  %b = tflgpu.add %a, %shift : (tensor<1x3x3x2xf32>, tensor<1x2xf32>) -> tensor<1x3x3x2xf32>
  %y = tflgpu.mul %scale, %b : (tensor<2xf32>, tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32>
  func.return %y : tensor<1x3x3x2xf32>
}

// CHECK-LABEL: @div_and_reversed_sub_after(
func.func @div_and_reversed_sub_after(%x: tensor<3x1xf32>) -> tensor<3x2xf32> {
  // CHECK-NEXT{LITERAL}: dense<[[-0.5], [-1.0]]>
  // CHECK-NEXT: dense<[0.5, 0.0]>
  // CHECK-NEXT: tflgpu.fully_connected %x, %w, %b
  %w = tflgpu.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %b = tflgpu.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %two = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w, %b
      : (tensor<3x1xf32>, tensor<2x1xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %half = tflgpu.div %a, %two : (tensor<3x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  %y = tflgpu.sub %two, %half : (tensor<f32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  func.return %y : tensor<3x2xf32>
}

// CHECK-LABEL: @add_after_runtime_weights(
func.func @add_after_runtime_weights(%x: tensor<1x2x2x1xf32>, %w: tensor<2x2x2x1xf32>)
    -> tensor<1x4x4x2xf32> {
  // CHECK-NEXT: %[[BIAS:.*]] = tflgpu.constant dense<5.0> : tensor<2xf32>
  // CHECK-NEXT: tflgpu.transpose_conv2d %x, %w, %[[BIAS]] strides [2, 2]
  %c = tflgpu.constant dense<5.0> : tensor<f32>
  %a = tflgpu.transpose_conv2d %x, %w strides [2, 2]
      : (tensor<1x2x2x1xf32>, tensor<2x2x2x1xf32>) -> tensor<1x4x4x2xf32>
  %y = tflgpu.add %a, %c : (tensor<1x4x4x2xf32>, tensor<f32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @mul_before_groups(
func.func @mul_before_groups(%x: tensor<1x3x3x4xf32>) -> tensor<1x5x5x2xf32> {
  // CHECK-NEXT{LITERAL}: dense<[[[[1.0, 2.0]]], [[[30.0, 40.0]]]]>
  // CHECK-NEXT: tflgpu.conv2d %x, %w pads [1, 1, 1, 1]
  %w = tflgpu.constant dense<[[[[1.0, 1.0]]], [[[10.0, 10.0]]]]> : tensor<2x1x1x2xf32>
  %c = tflgpu.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %a = tflgpu.mul %x, %c : (tensor<1x3x3x4xf32>, tensor<4xf32>) -> tensor<1x3x3x4xf32>
  %y = tflgpu.conv2d %a, %w pads [1, 1, 1, 1]
      : (tensor<1x3x3x4xf32>, tensor<2x1x1x2xf32>) -> tensor<1x5x5x2xf32>
  func.return %y : tensor<1x5x5x2xf32>
}

// CHECK-LABEL: @mul_and_add_before_a_multiplier(
func.func @mul_and_add_before_a_multiplier(%x: tensor<1x3x3x2xf32>) -> tensor<1x3x3x4xf32> {
  // CHECK-NEXT: dense<[1.0, 2.0, -3.0, -4.0]>
  // CHECK-NEXT{LITERAL}: dense<[[[[10.0, 20.0, 300.0, 400.0]]]]>
  // CHECK-NEXT: tflgpu.depthwise_conv2d %x, %w,
  %w = tflgpu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : tensor<1x1x1x4xf32>
  %scale = tflgpu.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %shift = tflgpu.constant dense<[1.0, -1.0]> : tensor<2xf32>
  %a = tflgpu.mul %x, %scale : (tensor<1x3x3x2xf32>, tensor<2xf32>) -> tensor<1x3x3x2xf32>
  %b = tflgpu.add %a, %shift : (tensor<1x3x3x2xf32>, tensor<2xf32>) -> tensor<1x3x3x2xf32>
  %y = tflgpu.depthwise_conv2d %b, %w
      : (tensor<1x3x3x2xf32>, tensor<1x1x1x4xf32>) -> tensor<1x3x3x4xf32>
  func.return %y : tensor<1x3x3x4xf32>
}

// CHECK-LABEL: @add_before_padding(
func.func @add_before_padding(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  // CHECK: tflgpu.add
  // REMARK: 'tflgpu.add' is not folded into the 'tflgpu.conv2d' after it: the layer's padding
  %w = tflgpu.constant dense<1.0> : tensor<1x3x3x1xf32>
  %c = tflgpu.constant dense<1.0> : tensor<f32>
  %a = tflgpu.add %x, %c : (tensor<1x3x3x1xf32>, tensor<f32>) -> tensor<1x3x3x1xf32>
  %y = tflgpu.conv2d %a, %w pads [1, 1, 1, 1]
      : (tensor<1x3x3x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32>
  func.return %y : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: @add_before_a_transposed_convolution(
func.func @add_before_a_transposed_convolution(%x: tensor<1x3x3x1xf32>) -> tensor<1x5x5x1xf32> {
  // CHECK: tflgpu.add
  // REMARK: 'tflgpu.transpose_conv2d' after it: outputs see unequal numbers of taps
  %w = tflgpu.constant dense<1.0> : tensor<1x3x3x1xf32>
  %c = tflgpu.constant dense<1.0> : tensor<f32>
  %a = tflgpu.add %x, %c : (tensor<1x3x3x1xf32>, tensor<f32>) -> tensor<1x3x3x1xf32>
  %y = tflgpu.transpose_conv2d %a, %w
      : (tensor<1x3x3x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x5x5x1xf32>
  func.return %y : tensor<1x5x5x1xf32>
}

// CHECK-LABEL: @large_shift_before(
func.func @large_shift_before(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.sub
  // REMARK: after it: so large a shift would lose digits
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<10000.0> : tensor<f32>
  %a = tflgpu.sub %x, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %y = tflgpu.fully_connected %a, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @scaled_input_is_returned(
func.func @scaled_input_is_returned(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  // CHECK: tflgpu.fully_connected %a
  // REMARK: after it: its result has other uses
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.mul %x, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %y = tflgpu.fully_connected %a, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %y, %a : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @layer_is_returned(
func.func @layer_is_returned(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: the layer's result has other uses
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  func.return %y, %a : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @per_row(
func.func @per_row(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: the constant is neither a scalar nor per-channel
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @widening(
func.func @widening(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.add %a, %c
  // REMARK: 'tflgpu.add' is not folded into the 'tflgpu.fully_connected' before it: the constant widens the tensor
  %w = tflgpu.constant dense<1.0> : tensor<1x2xf32>
  %c = tflgpu.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<1x2xf32>) -> tensor<2x1xf32>
  %y = tflgpu.add %a, %c : (tensor<2x1xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @mask(
func.func @mask(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.add %a, %c
  // REMARK: 'tflgpu.add' is not folded into the 'tflgpu.fully_connected' before it: the constant is not finite
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<[0.0, -inf]> : tensor<2xf32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.add %a, %c : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @division_by_zero(
func.func @division_by_zero(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.div %a, %c
  // REMARK: 'tflgpu.div' is not folded into the 'tflgpu.fully_connected' before it: the scaled weights would be outside
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.div %a, %c : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @too_large_for_half(
func.func @too_large_for_half(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: the scaled weights would be outside
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<1.0e6> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @too_small_for_half(
func.func @too_small_for_half(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: the scaled weights would be outside
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<1.0e-6> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @halves(
func.func @halves(%x: tensor<2x2xf16>) -> tensor<2x2xf16> {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: it rounds to float16
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf16>
  %c = tflgpu.constant dense<2.0> : tensor<f16>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf16>, tensor<2x2xf16>) -> tensor<2x2xf16>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf16>, tensor<f16>) -> tensor<2x2xf16>
  func.return %y : tensor<2x2xf16>
}

// CHECK-LABEL: @large_shared_weights(
func.func @large_shared_weights(%x: tensor<1x300xf32>) -> (tensor<1x300xf32>, tensor<300x300xf32>) {
  // CHECK: tflgpu.mul %a, %c
  // REMARK: 'tflgpu.mul' is not folded into the 'tflgpu.fully_connected' before it: the weights are large and shared
  %w = tflgpu.constant dense<1.0> : tensor<300x300xf32>
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w : (tensor<1x300xf32>, tensor<300x300xf32>) -> tensor<1x300xf32>
  %y = tflgpu.mul %a, %c : (tensor<1x300xf32>, tensor<f32>) -> tensor<1x300xf32>
  func.return %y, %w : tensor<1x300xf32>, tensor<300x300xf32>
}

// CHECK-LABEL: @runtime_weights_and_bias(
func.func @runtime_weights_and_bias(%x: tensor<2x2xf32>, %w: tensor<2x2xf32>, %b: tensor<2xf32>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  // CHECK: tflgpu.mul
  // CHECK: tflgpu.add
  // REMARK: before it: the weights are not constant
  // REMARK: before it: the bias is not constant
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.fully_connected %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %a, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %d = tflgpu.fully_connected %x, %w, %b
      : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %z = tflgpu.add %d, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  func.return %y, %z : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @fake_quant_and_reciprocal_stand_between(
func.func @fake_quant_and_reciprocal_stand_between(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK: tflgpu.div %c, %x
  // CHECK-NEXT: tflgpu.fully_connected
  // CHECK-NEXT: tflgpu.fake_quant
  // CHECK-NEXT: tflgpu.mul
  %w = tflgpu.constant dense<1.0> : tensor<2x2xf32>
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.div %c, %x : (tensor<f32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = tflgpu.fully_connected %a, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %q = tflgpu.fake_quant %b scale 0.5 range [-128, 127] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = tflgpu.mul %q, %c : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

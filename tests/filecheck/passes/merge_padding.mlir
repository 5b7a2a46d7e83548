// RUN: gpu-opt --merge-padding --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @convolution_adds_to_its_own_pads(
func.func @convolution_adds_to_its_own_pads(%x: tensor<2x5x5x3xf32>, %w: tensor<2x3x3x3xf32>)
    -> tensor<2x4x5x2xf32> {
  // CHECK-NEXT: %y = tflgpu.conv2d %x, %w strides [2, 2] pads [2, 2, 3, 5] :
  %p = tflgpu.pad %x before [0, 1, 2, 0] after [0, 3, 4, 0]
      : (tensor<2x5x5x3xf32>) -> tensor<2x9x11x3xf32>
  %y = tflgpu.conv2d %p, %w strides [2, 2] pads [1, 0, 0, 1]
      : (tensor<2x9x11x3xf32>, tensor<2x3x3x3xf32>) -> tensor<2x4x5x2xf32>
  func.return %y : tensor<2x4x5x2xf32>
}

// CHECK-LABEL: @depthwise_takes_two_pads(
func.func @depthwise_takes_two_pads(%x: tensor<1x3x3x3xf32>, %w: tensor<1x3x3x6xf32>)
    -> tensor<1x5x5x6xf32> {
  // CHECK-NEXT: tflgpu.depthwise_conv2d %x, %w pads [2, 2, 2, 2] :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x3x3x3xf32>) -> tensor<1x5x5x3xf32>
  %q = tflgpu.pad %p before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x5x5x3xf32>) -> tensor<1x7x7x3xf32>
  %y = tflgpu.depthwise_conv2d %q, %w
      : (tensor<1x7x7x3xf32>, tensor<1x3x3x6xf32>) -> tensor<1x5x5x6xf32>
  func.return %y : tensor<1x5x5x6xf32>
}

// CHECK-LABEL: @max_pool_counts_the_zeros(
func.func @max_pool_counts_the_zeros(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  // CHECK-NEXT: tflgpu.max_pool2d %x window [2, 2] strides [2, 2] zero_pads [1, 1, 1, 1] :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.max_pool2d %p window [2, 2] strides [2, 2]
      : (tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32>
  func.return %y : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @average_pool_keeps_its_ignored_pads_apart(
func.func @average_pool_keeps_its_ignored_pads_apart(%x: tensor<1x2x2x1xf32>)
    -> tensor<1x4x4x1xf32> {
  // CHECK-NEXT: tflgpu.average_pool2d %x window [2, 2] pads [0, 0, 1, 1] zero_pads [1, 1, 1, 1] :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.average_pool2d %p window [2, 2] pads [0, 0, 1, 1]
      : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
  func.return %y : tensor<1x4x4x1xf32>
}

// CHECK-LABEL: @max_pool_ignores_minus_infinity(
func.func @max_pool_ignores_minus_infinity(%x: tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32> {
  // CHECK-NEXT: tflgpu.max_pool2d %x window [2, 2] pads [1, 1, 1, 1] :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill -inf
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.max_pool2d %p window [2, 2] : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  func.return %y : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: @minus_infinity_inside_zeros(
func.func @minus_infinity_inside_zeros(%x: tensor<1x2x2x1xf32>) -> tensor<1x5x5x1xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.max_pool2d %p window [2, 2] zero_pads [1, 1, 1, 1] :
  // REMARK: is not merged into 'tflgpu.max_pool2d': it fills with -inf
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill -inf
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.max_pool2d %p window [2, 2] zero_pads [1, 1, 1, 1]
      : (tensor<1x4x4x1xf32>) -> tensor<1x5x5x1xf32>
  func.return %y : tensor<1x5x5x1xf32>
}

// CHECK-LABEL: @average_pool_counts_minus_infinity(
func.func @average_pool_counts_minus_infinity(%x: tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32> {
  // CHECK-NEXT: tflgpu.pad
  // REMARK: is not merged into 'tflgpu.average_pool2d': it fills with -inf
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill -inf
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.average_pool2d %p window [2, 2] : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  func.return %y : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: @other_fill(
func.func @other_fill(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': it fills with 0.5
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill 0.5
      : (tensor<1x4x4x3xf32>) -> tensor<1x6x6x3xf32>
  %y = tflgpu.conv2d %p, %w : (tensor<1x6x6x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @mirror(
func.func @mirror(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': its mode is reflect
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] mode reflect
      : (tensor<1x4x4x3xf32>) -> tensor<1x6x6x3xf32>
  %y = tflgpu.conv2d %p, %w : (tensor<1x6x6x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @pad_is_returned(
func.func @pad_is_returned(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x3xf32>)
    -> (tensor<1x4x4x2xf32>, tensor<1x6x6x3xf32>) {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': its result has other uses
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x4x4x3xf32>) -> tensor<1x6x6x3xf32>
  %y = tflgpu.conv2d %p, %w : (tensor<1x6x6x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %y, %p : tensor<1x4x4x2xf32>, tensor<1x6x6x3xf32>
}

// CHECK-LABEL: @channels(
func.func @channels(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x4xf32>) -> tensor<1x4x4x2xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': it pads the batch or the channels
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 1]
      : (tensor<1x4x4x3xf32>) -> tensor<1x6x6x4xf32>
  %y = tflgpu.conv2d %p, %w : (tensor<1x6x6x4xf32>, tensor<2x3x3x4xf32>) -> tensor<1x4x4x2xf32>
  func.return %y : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @batch(
func.func @batch(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x3xf32>) -> tensor<2x4x4x2xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': it pads the batch or the channels
  %p = tflgpu.pad %x before [1, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x4x4x3xf32>) -> tensor<2x6x6x3xf32>
  %y = tflgpu.conv2d %p, %w : (tensor<2x6x6x3xf32>, tensor<2x3x3x3xf32>) -> tensor<2x4x4x2xf32>
  func.return %y : tensor<2x4x4x2xf32>
}

// CHECK-LABEL: @past_the_limit(
func.func @past_the_limit(%x: tensor<1x4x4x3xf32>, %w: tensor<2x3x3x3xf32>)
    -> tensor<1x40002x2x2xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: %y = tflgpu.conv2d %p, %w :
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.conv2d': the padding would be above 32768
  %p = tflgpu.pad %x before [0, 40000, 0, 0] after [0, 0, 0, 0]
      : (tensor<1x4x4x3xf32>) -> tensor<1x40004x4x3xf32>
  %y = tflgpu.conv2d %p, %w
      : (tensor<1x40004x4x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x40002x2x2xf32>
  func.return %y : tensor<1x40002x2x2xf32>
}

// CHECK-LABEL: @pad_has_another_user(
func.func @pad_has_another_user(%x: tensor<1x2x2x1xf32>)
    -> (tensor<1x3x3x1xf32>, tensor<1x4x4x1xf32>) {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.max_pool2d %p window [2, 2] :
  // REMARK: is not merged into 'tflgpu.max_pool2d': its result has other uses
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.max_pool2d %p window [2, 2] : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  %z = tflgpu.relu %p : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
  func.return %y, %z : tensor<1x3x3x1xf32>, tensor<1x4x4x1xf32>
}

// CHECK-LABEL: @padded_weights(
func.func @padded_weights(%x: tensor<1x4x4x3xf32>, %w: tensor<2x1x1x3xf32>) -> tensor<1x2x2x2xf32> {
  // CHECK-NEXT: tflgpu.pad %w
  // CHECK-NEXT: tflgpu.conv2d %x, %p :
  %p = tflgpu.pad %w before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<2x1x1x3xf32>) -> tensor<2x3x3x3xf32>
  %y = tflgpu.conv2d %x, %p : (tensor<1x4x4x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x2x2x2xf32>
  func.return %y : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @transposed_convolution(
func.func @transposed_convolution(%x: tensor<1x2x2x3xf32>, %w: tensor<2x3x3x3xf32>)
    -> tensor<1x6x6x2xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.transpose_conv2d %p, %w :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x3xf32>) -> tensor<1x4x4x3xf32>
  %y = tflgpu.transpose_conv2d %p, %w
      : (tensor<1x4x4x3xf32>, tensor<2x3x3x3xf32>) -> tensor<1x6x6x2xf32>
  func.return %y : tensor<1x6x6x2xf32>
}

// CHECK-LABEL: @add_on_either_side(
func.func @add_on_either_side(%x: tensor<2x3x3x4xf32>, %wide: tensor<2x3x3x7xf32>)
    -> tensor<2x3x3x7xf32> {
  // CHECK-NEXT: %y = tflgpu.zero_extended_add %wide, %x
  // CHECK-NEXT: %z = tflgpu.zero_extended_add %y, %x
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<2x3x3x4xf32>) -> tensor<2x3x3x7xf32>
  %y = tflgpu.add %p, %wide : (tensor<2x3x3x7xf32>, tensor<2x3x3x7xf32>) -> tensor<2x3x3x7xf32>
  %q = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<2x3x3x4xf32>) -> tensor<2x3x3x7xf32>
  %z = tflgpu.add %y, %q : (tensor<2x3x3x7xf32>, tensor<2x3x3x7xf32>) -> tensor<2x3x3x7xf32>
  func.return %z : tensor<2x3x3x7xf32>
}

// CHECK-LABEL: @add_keeps_one_operand_wide(
func.func @add_keeps_one_operand_wide(%x: tensor<1x3x3x4xf32>, %z: tensor<1x3x3x4xf32>)
    -> tensor<1x3x3x7xf32> {
  // CHECK-NEXT: %p = tflgpu.pad %x
  // CHECK-NEXT: tflgpu.zero_extended_add %p, %z
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %q = tflgpu.pad %z before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %y = tflgpu.add %p, %q : (tensor<1x3x3x7xf32>, tensor<1x3x3x7xf32>) -> tensor<1x3x3x7xf32>
  func.return %y : tensor<1x3x3x7xf32>
}

// CHECK-LABEL: @add_of_odd_channels(
func.func @add_of_odd_channels(%x: tensor<1x3x3x3xf32>, %wide: tensor<1x3x3x6xf32>)
    -> tensor<1x3x3x6xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.add
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.add': its input has 3 channels, which is no multiple of 4
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x3xf32>) -> tensor<1x3x3x6xf32>
  %y = tflgpu.add %p, %wide : (tensor<1x3x3x6xf32>, tensor<1x3x3x6xf32>) -> tensor<1x3x3x6xf32>
  func.return %y : tensor<1x3x3x6xf32>
}

// CHECK-LABEL: @add_broadcasts(
func.func @add_broadcasts(%x: tensor<1x3x3x4xf32>, %wide: tensor<1x1x1x7xf32>)
    -> tensor<1x3x3x7xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.add
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.add': the add broadcasts
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %y = tflgpu.add %p, %wide : (tensor<1x3x3x7xf32>, tensor<1x1x1x7xf32>) -> tensor<1x3x3x7xf32>
  func.return %y : tensor<1x3x3x7xf32>
}

// CHECK-LABEL: @add_of_prepended_channels(
func.func @add_of_prepended_channels(%x: tensor<1x3x3x4xf32>, %wide: tensor<1x3x3x8xf32>)
    -> tensor<1x3x3x8xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.add
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.add': it does more than append channels
  %p = tflgpu.pad %x before [0, 0, 0, 4] after [0, 0, 0, 0]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x8xf32>
  %y = tflgpu.add %p, %wide : (tensor<1x3x3x8xf32>, tensor<1x3x3x8xf32>) -> tensor<1x3x3x8xf32>
  func.return %y : tensor<1x3x3x8xf32>
}

// CHECK-LABEL: @add_of_another_fill(
func.func @add_of_another_fill(%x: tensor<1x3x3x4xf32>, %wide: tensor<1x3x3x7xf32>)
    -> tensor<1x3x3x7xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.add
  // REMARK: 'tflgpu.pad' is not merged into 'tflgpu.add': it fills with 1.0
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3] fill 1.0
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %y = tflgpu.add %p, %wide : (tensor<1x3x3x7xf32>, tensor<1x3x3x7xf32>) -> tensor<1x3x3x7xf32>
  func.return %y : tensor<1x3x3x7xf32>
}

// CHECK-LABEL: @add_of_a_constant(
func.func @add_of_a_constant(%x: tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32> {
  // CHECK: tflgpu.pad
  // REMARK: is not merged into 'tflgpu.add': the other operand is a constant
  %c = tflgpu.constant dense<2.0> : tensor<1x3x3x7xf32>
  %p = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %y = tflgpu.add %p, %c : (tensor<1x3x3x7xf32>, tensor<1x3x3x7xf32>) -> tensor<1x3x3x7xf32>
  func.return %y : tensor<1x3x3x7xf32>
}

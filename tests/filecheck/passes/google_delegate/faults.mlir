// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// CropTransposedConvolution.
// CHECK-LABEL: @crop_transposed_convolution(
// CHECK: tflgpu.transpose_conv2d {{.*}} -> tensor<1x7x7x1xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x6x6x1xf32>
// CHECK-NOT: tflgpu
func.func @crop_transposed_convolution(%x: tensor<1x3x3x1xf32>) -> tensor<1x6x6x1xf32> {
  %0 = tflgpu.constant dense<[[[[-2.0], [-1.0], [0.0]], [[1.0], [2.0], [3.0]], [[4.0], [-2.0], [-1.0]]]]> : tensor<1x3x3x1xf32>
  %1 = tflgpu.transpose_conv2d %x, %0 strides [2, 2] pads [0, 0, 1, 1]
      : (tensor<1x3x3x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x6x6x1xf32>
  func.return %1 : tensor<1x6x6x1xf32>
}

// -----

// KeepPadFromWindow.
// CHECK-LABEL: @keep_pad_from_window(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x6x6x4xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x6x6x4xf32>
// CHECK: tflgpu.max_pool2d {{.*}} -> tensor<1x3x3x4xf32>
// CHECK-NOT: tflgpu
func.func @keep_pad_from_window(%x: tensor<1x4x4x4xf32>) -> tensor<1x3x3x4xf32> {
  %0 = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x4x4x4xf32>) -> tensor<1x6x6x4xf32>
  %1 = tflgpu.max_pool2d %0 window [2, 2] strides [2, 2]
      : (tensor<1x6x6x4xf32>) -> tensor<1x3x3x4xf32>
  func.return %1 : tensor<1x3x3x4xf32>
}

// -----

// KeepPadFromWindow, for a fill that is not zero.
// CHECK-LABEL: @keep_pad_from_window_2(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x4x4x1xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x4x4x1xf32>
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x2x2x1xf32>
// CHECK-NOT: tflgpu
func.func @keep_pad_from_window_2(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  %0 = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill 2.0
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %1 = tflgpu.constant dense<[[[[-2.0], [-1.0], [0.0]], [[1.0], [2.0], [3.0]], [[4.0], [-2.0], [-1.0]]]]> : tensor<1x3x3x1xf32>
  %2 = tflgpu.conv2d %0, %1 : (tensor<1x4x4x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32>
  func.return %2 : tensor<1x2x2x1xf32>
}

// -----

// KeepPadFromWindow, for a concatenation with zeros.
// CHECK-LABEL: @keep_pad_from_window_3(
// CHECK: tflgpu.concat {{.*}} -> tensor<1x4x2x1xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x4x2x1xf32>
// CHECK: tflgpu.average_pool2d {{.*}} -> tensor<1x3x1x1xf32>
// CHECK-NOT: tflgpu
func.func @keep_pad_from_window_3(%x: tensor<1x3x2x1xf32>) -> tensor<1x3x1x1xf32> {
  %0 = tflgpu.constant dense<0.0> : tensor<1x1x2x1xf32>
  %1 = tflgpu.concat %x, %0 axis 1
      : (tensor<1x3x2x1xf32>, tensor<1x1x2x1xf32>) -> tensor<1x4x2x1xf32>
  %2 = tflgpu.average_pool2d %1 window [2, 2] : (tensor<1x4x2x1xf32>) -> tensor<1x3x1x1xf32>
  func.return %2 : tensor<1x3x1x1xf32>
}

// -----

// KeepPadFromAdd.
// CHECK-LABEL: @keep_pad_from_add(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x2x2x8xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x2x2x8xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x2x2x8xf32>
// CHECK-NOT: tflgpu
func.func @keep_pad_from_add(%x: tensor<1x2x2x4xf32>, %y: tensor<1x1x1x8xf32>) -> tensor<1x2x2x8xf32> {
  %0 = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 4]
      : (tensor<1x2x2x4xf32>) -> tensor<1x2x2x8xf32>
  %1 = tflgpu.add %0, %y : (tensor<1x2x2x8xf32>, tensor<1x1x1x8xf32>) -> tensor<1x2x2x8xf32>
  func.return %1 : tensor<1x2x2x8xf32>
}

// -----

// KeepScaleFromGroups.
// CHECK-LABEL: @keep_scale_from_groups(
// CHECK: tflgpu.mul {{.*}} -> tensor<1x2x2x8xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x2x2x8xf32>
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x2x2x8xf32>
// CHECK-NOT: tflgpu
func.func @keep_scale_from_groups(%x: tensor<1x2x2x8xf32>) -> tensor<1x2x2x8xf32> {
  %0 = tflgpu.constant dense<[-2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0, -2.0]> : tensor<8xf32>
  %1 = tflgpu.mul %x, %0 : (tensor<1x2x2x8xf32>, tensor<8xf32>) -> tensor<1x2x2x8xf32>
  %2 = tflgpu.constant dense<1.0> : tensor<8x1x1x4xf32>
  %3 = tflgpu.conv2d %1, %2 : (tensor<1x2x2x8xf32>, tensor<8x1x1x4xf32>) -> tensor<1x2x2x8xf32>
  func.return %3 : tensor<1x2x2x8xf32>
}

// -----

// FillChannelsForArgMax.
// CHECK-LABEL: @fill_channels_for_arg_max(
// CHECK: tflgpu.sub {{.*}} -> tensor<3x5xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<3x8xf32>
// CHECK: tflgpu.argmax {{.*}} -> tensor<3x1xi32>
// CHECK-NOT: tflgpu
func.func @fill_channels_for_arg_max(%x: tensor<3x5xf32>) -> tensor<3x1xi32> {
  %0 = tflgpu.constant dense<10.0> : tensor<f32>
  %1 = tflgpu.sub %x, %0 : (tensor<3x5xf32>, tensor<f32>) -> tensor<3x5xf32>
  %2 = tflgpu.argmax %1 axes [1] : (tensor<3x5xf32>) -> tensor<3x1xi32>
  func.return %2 : tensor<3x1xi32>
}

// -----

// ClearUnusedChannels, ahead of a sum.
// CHECK-LABEL: @clear_unused_channels(
// CHECK: tflgpu.abs {{.*}} -> tensor<2x3xf32>
// CHECK: tflgpu.log {{.*}} -> tensor<2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x3xf32>
// CHECK: tflgpu.pad {{.*}} -> tensor<1x1x2x4xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x1x2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3xf32>
// CHECK: tflgpu.sum {{.*}} -> tensor<2x1xf32>
// CHECK-NOT: tflgpu
func.func @clear_unused_channels(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %0 = tflgpu.abs %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = tflgpu.log %0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = tflgpu.sum %1 axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
  func.return %2 : tensor<2x1xf32>
}

// -----

// ClearUnusedChannels.
// CHECK-LABEL: @clear_unused_channels_2(
// CHECK: tflgpu.div {{.*}} -> tensor<1x4x4x3xf32>
// CHECK: tflgpu.pad {{.*}} -> tensor<1x4x4x4xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x4x4x3xf32>
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x4x4x2xf32>
// CHECK-NOT: tflgpu
func.func @clear_unused_channels_2(%x: tensor<1x4x4x3xf32>, %y: tensor<1x4x4x3xf32>) -> tensor<1x4x4x2xf32> {
  %0 = tflgpu.div %x, %y : (tensor<1x4x4x3xf32>, tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  %1 = tflgpu.constant dense<[[[[-2.0, -1.0, 0.0]]], [[[1.0, 2.0, 3.0]]]]> : tensor<2x1x1x3xf32>
  %2 = tflgpu.conv2d %0, %1 : (tensor<1x4x4x3xf32>, tensor<2x1x1x3xf32>) -> tensor<1x4x4x2xf32>
  func.return %2 : tensor<1x4x4x2xf32>
}

// -----

// WidenWindowForGroups.
// CHECK-LABEL: @widen_window_for_groups(
// CHECK: tflgpu.round {{.*}} -> tensor<1x4x4x4xf32>
// CHECK: tflgpu.requantize {{.*}} -> tensor<1x4x4x4x!tflgpu.quant
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x4x4x2x!tflgpu.quant
// CHECK: tflgpu.requantize {{.*}} -> tensor<1x4x4x2xf32>
// CHECK-NOT: tflgpu
func.func @widen_window_for_groups(%x: tensor<1x4x4x4xf32>) -> tensor<1x4x4x2xf32> {
  %0 = tflgpu.round %x : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %1 = tflgpu.requantize %0 : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4x!tflgpu.quant<i8, 0.125>>
  %2 = tflgpu.constant dense<[[[[1, 0]]], [[[1, -1]]]]> : tensor<2x1x1x2x!tflgpu.quant<i8, 1.0>>
  %3 = tflgpu.conv2d %1, %2
      : (tensor<1x4x4x4x!tflgpu.quant<i8, 0.125>>, tensor<2x1x1x2x!tflgpu.quant<i8, 1.0>>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 0.25>>
  %4 = tflgpu.requantize %3 : (tensor<1x4x4x2x!tflgpu.quant<i8, 0.25>>) -> tensor<1x4x4x2xf32>
  func.return %4 : tensor<1x4x4x2xf32>
}

// -----

// SeparateEqualOperands, behind a transpose.
// CHECK-LABEL: @separate_equal_operands(
// CHECK: tflgpu.transpose {{.*}} -> tensor<1x2x3x3xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x2x3x3xf32>
// CHECK: tflgpu.matmul {{.*}} -> tensor<1x2x3x3xf32>
// CHECK-NOT: tflgpu
func.func @separate_equal_operands(%x: tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32> {
  %0 = tflgpu.transpose %x permutation [0, 1, 3, 2] : (tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %1 = tflgpu.matmul %x, %0 : (tensor<1x2x3x3xf32>, tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  func.return %1 : tensor<1x2x3x3xf32>
}

// -----

// CropTransposedConvolution, past the last window.
// CHECK-LABEL: @crop_transposed_convolution_2(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x3x3x1xf32>
// CHECK: tflgpu.transpose_conv2d {{.*}} -> tensor<1x6x6x1xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x5x5x1xf32>
// CHECK-NOT: tflgpu
func.func @crop_transposed_convolution_2(%x: tensor<1x2x2x1xf32>) -> tensor<1x5x5x1xf32> {
  %0 = tflgpu.constant dense<[[[[-2.0], [-1.0]], [[0.0], [1.0]]]]> : tensor<1x2x2x1xf32>
  %1 = tflgpu.constant dense<-2.0> : tensor<1xf32>
  %2 = tflgpu.transpose_conv2d %x, %0, %1 strides [2, 2] output_padding [1, 1]
      : (tensor<1x2x2x1xf32>, tensor<1x2x2x1xf32>, tensor<1xf32>) -> tensor<1x5x5x1xf32>
  func.return %2 : tensor<1x5x5x1xf32>
}

// -----

// SubsampleApart.
// CHECK-LABEL: @subsample_apart(
// CHECK: tflgpu.round {{.*}} -> tensor<1x4x4x2xf32>
// CHECK: tflgpu.requantize {{.*}} -> tensor<1x4x4x2x!tflgpu.quant
// CHECK: tflgpu.slice {{.*}} -> tensor<1x2x2x2x!tflgpu.quant
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x2x2x2x!tflgpu.quant
// CHECK: tflgpu.requantize {{.*}} -> tensor<1x2x2x2xf32>
// CHECK-NOT: tflgpu
func.func @subsample_apart(%x: tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32> {
  %0 = tflgpu.round %x : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  %1 = tflgpu.requantize %0 : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 0.125>>
  %2 = tflgpu.constant dense<[[[[1, 0]]], [[[1, -1]]]]> : tensor<2x1x1x2x!tflgpu.quant<i8, 1.0>>
  %3 = tflgpu.conv2d %1, %2 strides [2, 2]
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 0.125>>, tensor<2x1x1x2x!tflgpu.quant<i8, 1.0>>) -> tensor<1x2x2x2x!tflgpu.quant<i8, 0.25>>
  %4 = tflgpu.requantize %3 : (tensor<1x2x2x2x!tflgpu.quant<i8, 0.25>>) -> tensor<1x2x2x2xf32>
  func.return %4 : tensor<1x2x2x2xf32>
}

// -----

// SubsampleApart, after a dynamic-range layer.
// CHECK-LABEL: @subsample_apart_2(
// CHECK: tflgpu.quantized_constant bits 8 block 8
// CHECK: tflgpu.sign {{.*}} -> tensor<1x4x4x4xf32>
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x4x4x2xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x2x2x2xf32>
// CHECK-NOT: tflgpu
func.func @subsample_apart_2(%x: tensor<1x4x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %0 = tflgpu.quantized_constant bits 8 block 8 scales "0x0000003F" value "0x0102030405060708"
      : () -> tensor<2x1x1x4xf32>
  %1 = tflgpu.sign %x : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %2 = tflgpu.conv2d %1, %0 strides [2, 2] dynamic_range symmetric
      : (tensor<1x4x4x4xf32>, tensor<2x1x1x4xf32>) -> tensor<1x2x2x2xf32>
  func.return %2 : tensor<1x2x2x2xf32>
}

// -----

// SeparateEqualOperands.
// CHECK-LABEL: @separate_equal_operands_2(
// CHECK: tflgpu.sub {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<2x8xf32>
// CHECK-NOT: tflgpu
func.func @separate_equal_operands_2(%x: tensor<2x4xf32>) -> tensor<2x8xf32> {
  %0 = tflgpu.concat %x, %x axis 1 : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x8xf32>
  func.return %0 : tensor<2x8xf32>
}

// -----

// An output that another op reads.
// CHECK-LABEL: @an_output_that_another_op_reads(
// CHECK: tflgpu.add {{.*}} -> tensor<1x4x4x8xf32>
// CHECK: tflgpu.sum {{.*}} -> tensor<1x1x1x1xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x4x4x8xf32>
// CHECK-NOT: tflgpu
func.func @an_output_that_another_op_reads(%x: tensor<1x4x4x8xf32>, %y: tensor<1x4x4x8xf32>) -> (tensor<1x1x1x1xf32>, tensor<1x4x4x8xf32>) {
  %0 = tflgpu.add %x, %y : (tensor<1x4x4x8xf32>, tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32>
  %1 = tflgpu.sum %0 axes [0, 1, 2, 3] : (tensor<1x4x4x8xf32>) -> tensor<1x1x1x1xf32>
  func.return %1, %0 : tensor<1x1x1x1xf32>, tensor<1x4x4x8xf32>
}

// -----

// An input that is an output.
// CHECK-LABEL: @an_input_that_is_an_output(
// CHECK: tflgpu.sub {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @an_input_that_is_an_output(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  func.return %x : tensor<2x4xf32>
}

// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// UnpackConstant, for a weight-only layer.
// CHECK-LABEL: @unpack_constant(
// CHECK: tflgpu.fully_connected {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @unpack_constant(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.quantized_constant bits 8 block 4 scales "0x0000003F0000803E0000803F" value "0x0102030405060708090A0B0C"
      : () -> tensor<3x4xf32>
  %1 = tflgpu.fully_connected %x, %0 : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}

// -----

// UnpackConstant, which gives a table a scale for each row.
// CHECK-LABEL: @unpack_constant_2(
// CHECK: tflgpu.floor_mod {{.*}} -> tensor<4xi32>
// CHECK: tflgpu.quantized_constant bits 8 block 4
// CHECK: tflgpu.gather {{.*}} -> tensor<4x4xf32>
// CHECK-NOT: tflgpu
func.func @unpack_constant_2(%x: tensor<4xi32>) -> tensor<4x4xf32> {
  %0 = tflgpu.quantized_constant bits 8 block 12 scales "0x0000003F" value "0x0102030405060708090A0B0C"
      : () -> tensor<3x4xf32>
  %1 = tflgpu.constant dense<3> : tensor<i32>
  %2 = tflgpu.floor_mod %x, %1 : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  %3 = tflgpu.gather %0, %2 axis 0 : (tensor<3x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  func.return %3 : tensor<4x4xf32>
}

// -----

// AddBiasApart.
// CHECK-LABEL: @add_bias_apart(
// CHECK: tflgpu.conv2d {{.*}} -> tensor<1x3x3x2xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x1x2xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x3x3x2xf32>
// CHECK-NOT: tflgpu
func.func @add_bias_apart(%x: tensor<1x3x3x4xf32>, %y: tensor<2x1x1x4xf32>, %z: tensor<2xf32>) -> tensor<1x3x3x2xf32> {
  %0 = tflgpu.conv2d %x, %y, %z
      : (tensor<1x3x3x4xf32>, tensor<2x1x1x4xf32>, tensor<2xf32>) -> tensor<1x3x3x2xf32>
  func.return %0 : tensor<1x3x3x2xf32>
}

// -----

// DenseOnRows.
// CHECK-LABEL: @dense_on_rows(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x3xf32>
// CHECK: tflgpu.fully_connected {{.*}} -> tensor<1x2xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2xf32>
// CHECK-NOT: tflgpu
func.func @dense_on_rows(%x: tensor<3xf32>) -> tensor<2xf32> {
  %0 = tflgpu.constant dense<[[-2.0, -1.0, 0.0], [1.0, 2.0, 3.0]]> : tensor<2x3xf32>
  %1 = tflgpu.fully_connected %x, %0 : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
  func.return %1 : tensor<2xf32>
}

// -----

// DenseOnRows, with weights that vary.
// CHECK-LABEL: @dense_on_rows_2(
// CHECK: tflgpu.matmul {{.*}} -> tensor<3x2xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @dense_on_rows_2(%x: tensor<3x4xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.constant dense<[[-2.0, -1.0, 0.0, 1.0], [2.0, 3.0, 4.0, -2.0]]> : tensor<2x4xf32>
  %1 = tflgpu.fully_connected %0, %x : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}

// -----

// ConstantOnTheRight.
// CHECK-LABEL: @constant_on_the_right(
// CHECK: tflgpu.transpose {{.*}} -> tensor<3x4xf32>
// CHECK: tflgpu.matmul {{.*}} -> tensor<3x2xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @constant_on_the_right(%x: tensor<4x3xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.constant dense<[[-2.0, -1.0, 0.0, 1.0], [2.0, 3.0, 4.0, -2.0]]> : tensor<2x4xf32>
  %1 = tflgpu.matmul %0, %x : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}

// -----

// RepeatChannelsForDepthwise.
// CHECK-LABEL: @repeat_channels_for_depthwise(
// CHECK: tflgpu.gather {{.*}} -> tensor<1x3x3x6xf32>
// CHECK: tflgpu.depthwise_conv2d {{.*}} -> tensor<1x3x3x6xf32>
// CHECK-NOT: tflgpu
func.func @repeat_channels_for_depthwise(%x: tensor<1x3x3x3xf32>) -> tensor<1x3x3x6xf32> {
  %0 = tflgpu.constant dense<[[[[-2.0, -1.0, 0.0, 1.0, 2.0, 3.0]]]]> : tensor<1x1x1x6xf32>
  %1 = tflgpu.depthwise_conv2d %x, %0
      : (tensor<1x3x3x3xf32>, tensor<1x1x1x6xf32>) -> tensor<1x3x3x6xf32>
  func.return %1 : tensor<1x3x3x6xf32>
}

// -----

// PadAheadOfPool.
// CHECK-LABEL: @pad_ahead_of_pool(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x6x6x4xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x6x6x4xf32>
// CHECK: tflgpu.average_pool2d {{.*}} -> tensor<1x4x4x4xf32>
// CHECK-NOT: tflgpu
func.func @pad_ahead_of_pool(%x: tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32> {
  %0 = tflgpu.average_pool2d %x window [3, 3] zero_pads [1, 1, 1, 1]
      : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  func.return %0 : tensor<1x4x4x4xf32>
}

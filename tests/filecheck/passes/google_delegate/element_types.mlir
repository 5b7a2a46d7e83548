// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// MoveBooleansAsIntegers.
// CHECK-LABEL: @move_booleans_as_integers(
// CHECK: tflgpu.greater {{.*}} -> tensor<2x4xi1>
// CHECK: tflgpu.cast {{.*}} -> tensor<2x4xi32>
// CHECK: tflgpu.tile {{.*}} -> tensor<4x4xi32>
// CHECK: tflgpu.cast {{.*}} -> tensor<4x4xi1>
// CHECK-NOT: tflgpu
func.func @move_booleans_as_integers(%x: tensor<2x4xf32>) -> tensor<4x4xi1> {
  %0 = tflgpu.constant dense<0.0> : tensor<f32>
  %1 = tflgpu.greater %x, %0 : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xi1>
  %2 = tflgpu.tile %1 multiples [2, 1] : (tensor<2x4xi1>) -> tensor<4x4xi1>
  func.return %2 : tensor<4x4xi1>
}

// -----

// IntegerSquaredDifference.
// CHECK-LABEL: @integer_squared_difference(
// CHECK: tflgpu.sub {{.*}} -> tensor<2x4xi32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xi32>
// CHECK-NOT: tflgpu
func.func @integer_squared_difference(%x: tensor<2x4xi32>, %y: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %0 = tflgpu.squared_diff %x, %y : (tensor<2x4xi32>, tensor<2x4xi32>) -> tensor<2x4xi32>
  func.return %0 : tensor<2x4xi32>
}

// -----

// IntegerMean.
// CHECK-LABEL: @integer_mean(
// CHECK: tflgpu.sum {{.*}} -> tensor<2x1xi32>
// CHECK: tflgpu.div {{.*}} -> tensor<2x1xi32>
// CHECK-NOT: tflgpu
func.func @integer_mean(%x: tensor<2x4xi32>) -> tensor<2x1xi32> {
  %0 = tflgpu.mean %x axes [1] : (tensor<2x4xi32>) -> tensor<2x1xi32>
  func.return %0 : tensor<2x1xi32>
}

// -----

// IntegerRunningSum.
// CHECK-LABEL: @integer_running_sum(
// CHECK: tflgpu.slice {{.*}} -> tensor<2x2xi32>
// CHECK: tflgpu.concat {{.*}} -> tensor<2x3xi32>
// CHECK: tflgpu.add {{.*}} -> tensor<2x3xi32>
// CHECK: tflgpu.slice {{.*}} -> tensor<2x1xi32>
// CHECK: tflgpu.concat {{.*}} -> tensor<2x3xi32>
// CHECK: tflgpu.add {{.*}} -> tensor<2x3xi32>
// CHECK-NOT: tflgpu
func.func @integer_running_sum(%x: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %0 = tflgpu.cumsum %x axis 1 : (tensor<2x3xi32>) -> tensor<2x3xi32>
  func.return %0 : tensor<2x3xi32>
}

// -----

// PadToConcat, for an infinite fill.
// CHECK-LABEL: @pad_to_concat(
// CHECK: tflgpu.concat {{.*}} -> tensor<1x4x2x1xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<1x4x4x1xf32>
// CHECK: tflgpu.max_pool2d {{.*}} -> tensor<1x3x3x1xf32>
// CHECK-NOT: tflgpu
func.func @pad_to_concat(%x: tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32> {
  %0 = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0] fill -inf
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %1 = tflgpu.max_pool2d %0 window [2, 2] : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  func.return %1 : tensor<1x3x3x1xf32>
}

// -----

// PadToConcat, for a batch of one.
// CHECK-LABEL: @pad_to_concat_2(
// CHECK: tflgpu.concat {{.*}} -> tensor<3x1x3x1xf32>
// CHECK-NOT: tflgpu
func.func @pad_to_concat_2(%x: tensor<1x1x3x1xf32>) -> tensor<3x1x3x1xf32> {
  %0 = tflgpu.pad %x before [0, 0, 0, 0] after [2, 0, 0, 0]
      : (tensor<1x1x3x1xf32>) -> tensor<3x1x3x1xf32>
  func.return %0 : tensor<3x1x3x1xf32>
}

// -----

// PadToConcat.
// CHECK-LABEL: @pad_to_concat_3(
// CHECK: tflgpu.concat {{.*}} -> tensor<1x1x2x4xi32>
// CHECK-NOT: tflgpu
func.func @pad_to_concat_3(%x: tensor<1x1x2x3xi32>) -> tensor<1x1x2x4xi32> {
  %0 = tflgpu.pad %x before [0, 0, 0, 1] after [0, 0, 0, 0]
      : (tensor<1x1x2x3xi32>) -> tensor<1x1x2x4xi32>
  func.return %0 : tensor<1x1x2x4xi32>
}

// -----

// IntegerConstantAtRunTime.
// CHECK-LABEL: @integer_constant_at_run_time(
// CHECK: tflgpu.mul {{.*}} -> tensor<1x1x2x4xi32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x1x2x4xi32>
// CHECK: tflgpu.sub {{.*}} -> tensor<1x1x2x4xi32>
// CHECK-NOT: tflgpu
func.func @integer_constant_at_run_time(%x: tensor<1x1x2x4xi32>) -> tensor<1x1x2x4xi32> {
  %0 = tflgpu.constant dense<[[[[-2, -1, 0, 1]]]]> : tensor<1x1x1x4xi32>
  %1 = tflgpu.sub %0, %x : (tensor<1x1x1x4xi32>, tensor<1x1x2x4xi32>) -> tensor<1x1x2x4xi32>
  func.return %1 : tensor<1x1x2x4xi32>
}

// -----

// BooleanConstantAsInteger.
// CHECK-LABEL: @boolean_constant_as_integer(
// CHECK: tflgpu.greater {{.*}} -> tensor<1x1x2x2xi1>
// CHECK: tflgpu.cast {{.*}} -> tensor<1x1x2x2xi32>
// CHECK: tflgpu.minimum {{.*}} -> tensor<1x1x2x2xi32>
// CHECK: tflgpu.cast {{.*}} -> tensor<1x1x2x2xi1>
// CHECK-NOT: tflgpu
func.func @boolean_constant_as_integer(%x: tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xi1> {
  %0 = tflgpu.constant dense<0.0> : tensor<f32>
  %1 = tflgpu.greater %x, %0 : (tensor<1x1x2x2xf32>, tensor<f32>) -> tensor<1x1x2x2xi1>
  %2 = tflgpu.constant dense<[[[[true, false]]]]> : tensor<1x1x1x2xi1>
  %3 = tflgpu.logical_and %1, %2 : (tensor<1x1x2x2xi1>, tensor<1x1x1x2xi1>) -> tensor<1x1x2x2xi1>
  func.return %3 : tensor<1x1x2x2xi1>
}

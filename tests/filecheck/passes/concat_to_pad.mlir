// RUN: gpu-opt --concat-to-pad --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @zeros_after(
func.func @zeros_after(%x: tensor<1x3x3x4xf32>) -> tensor<1x3x3x6xf32> {
  // CHECK-NEXT: %y = tflgpu.pad %x before [0, 0, 0, 0] after [0, 0, 0, 2] :
  %zeros = tflgpu.constant dense<0.0> : tensor<1x3x3x2xf32>
  %y = tflgpu.concat %x, %zeros axis 3
      : (tensor<1x3x3x4xf32>, tensor<1x3x3x2xf32>) -> tensor<1x3x3x6xf32>
  func.return %y : tensor<1x3x3x6xf32>
}

// CHECK-LABEL: @zeros_on_both_sides(
func.func @zeros_on_both_sides(%x: tensor<2x3xi32>) -> tensor<5x3xi32> {
  // CHECK-NEXT: tflgpu.pad %x before [2, 0] after [1, 0] :
  %zeros = tflgpu.constant dense<0> : tensor<1x3xi32>
  %y = tflgpu.concat %zeros, %zeros, %x, %zeros axis 0
      : (tensor<1x3xi32>, tensor<1x3xi32>, tensor<2x3xi32>, tensor<1x3xi32>) -> tensor<5x3xi32>
  func.return %y : tensor<5x3xi32>
}

// CHECK-LABEL: @broadcast_zero(
func.func @broadcast_zero(%x: tensor<2x3xf32>) -> tensor<2x7xf32> {
  // CHECK-NEXT: tflgpu.pad %x before [0, 4] after [0, 0] :
  %zero = tflgpu.constant dense<0.0> : tensor<f32>
  %zeros = tflgpu.broadcast %zero : (tensor<f32>) -> tensor<2x4xf32>
  %y = tflgpu.concat %zeros, %x axis 1 : (tensor<2x4xf32>, tensor<2x3xf32>) -> tensor<2x7xf32>
  func.return %y : tensor<2x7xf32>
}

// CHECK-LABEL: @not_zeros(
func.func @not_zeros(%x: tensor<3xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  // CHECK: tflgpu.concat %x, %mixed
  // CHECK-NEXT: tflgpu.concat %x, %negative
  %mixed = tflgpu.constant dense<[0.0, 1.0]> : tensor<2xf32>
  %negative = tflgpu.constant dense<-0.0> : tensor<2xf32>
  %y = tflgpu.concat %x, %mixed axis 0 : (tensor<3xf32>, tensor<2xf32>) -> tensor<5xf32>
  %z = tflgpu.concat %x, %negative axis 0 : (tensor<3xf32>, tensor<2xf32>) -> tensor<5xf32>
  func.return %y, %z : tensor<5xf32>, tensor<5xf32>
}

// CHECK-LABEL: @two_tensors(
func.func @two_tensors(%x: tensor<3xf32>) -> tensor<8xf32> {
  // CHECK: tflgpu.concat
  // REMARK: 'tflgpu.concat' is not made a pad: 2 of its inputs are not zeros
  %zeros = tflgpu.constant dense<0.0> : tensor<2xf32>
  %y = tflgpu.concat %x, %zeros, %x axis 0
      : (tensor<3xf32>, tensor<2xf32>, tensor<3xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// RUN: gpu-opt --cse %s | filecheck %s

// CHECK-LABEL: @equal_chains(
func.func @equal_chains(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  // CHECK-NEXT: %a = tflgpu.constant
  // CHECK-NEXT: %c = tflgpu.mul %x, %a
  // CHECK-NEXT: func.return %c, %c
  %a = tflgpu.constant dense<nan> : tensor<f32>
  %b = tflgpu.constant dense<nan> : tensor<f32>
  %c = tflgpu.mul %x, %a : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  %d = tflgpu.mul %x, %b : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  func.return %c, %d : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @unequal_constants(
func.func @unequal_constants() -> (tensor<f32>, tensor<f32>, tensor<i32>, tensor<1xf32>) {
  // CHECK: func.return %a, %b, %c, %d
  %a = tflgpu.constant dense<0.0> : tensor<f32>
  %b = tflgpu.constant dense<-0.0> : tensor<f32>
  %c = tflgpu.constant dense<0> : tensor<i32>
  %d = tflgpu.constant dense<0.0> : tensor<1xf32>
  func.return %a, %b, %c, %d : tensor<f32>, tensor<f32>, tensor<i32>, tensor<1xf32>
}

// CHECK-LABEL: @unequal_ops(
func.func @unequal_ops(%x: tensor<3xf32>, %z: tensor<3xf32>)
    -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  // CHECK: func.return %a, %b, %c, %d
  %a = tflgpu.sub %x, %z : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %b = tflgpu.sub %z, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %c = tflgpu.clamp %x min 0.0 max 1.0 : (tensor<3xf32>) -> tensor<3xf32>
  %d = tflgpu.clamp %x min 0.0 max 6.0 : (tensor<3xf32>) -> tensor<3xf32>
  func.return %a, %b, %c, %d : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @other_functions_share_nothing(
func.func @other_functions_share_nothing() -> tensor<f32> {
  // CHECK-NEXT: tflgpu.constant
  %a = tflgpu.constant dense<0.0> : tensor<f32>
  func.return %a : tensor<f32>
}

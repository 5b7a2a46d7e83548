// RUN: gpu-opt --remove-dead-code %s | filecheck %s

// CHECK-LABEL: @main(
func.func @main(%x: tensor<3xf32>, %unused: tensor<3xf32>) -> tensor<3xf32> {
  // CHECK-NEXT: %y = tflgpu.relu %x
  // CHECK-NEXT: func.return %y
  %c = tflgpu.constant dense<2.0> : tensor<f32>
  %a = tflgpu.mul %unused, %c : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  %b = tflgpu.add %a, %a : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %group = tflgpu.fused {
    %d = tflgpu.tanh %b : (tensor<3xf32>) -> tensor<3xf32>
    tflgpu.yield %d : tensor<3xf32>
  } : tensor<3xf32>
  %y = tflgpu.relu %x : (tensor<3xf32>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

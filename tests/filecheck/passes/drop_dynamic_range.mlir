// RUN: gpu-opt --optimize %s | filecheck %s --check-prefix=KEPT
// RUN: gpu-opt --drop-dynamic-range --optimize %s | filecheck %s

// KEPT: tflgpu.sub
// KEPT: tflgpu.fully_connected {{.*}} dynamic_range asymmetric
// CHECK-NOT: tflgpu.sub
// CHECK: tflgpu.fully_connected %x, %{{\w+}}, %{{\w+}} :
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %mean = tflgpu.constant dense<100.0> : tensor<f32>
  %centred = tflgpu.sub %x, %mean : (tensor<1x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  %weights = tflgpu.constant dense<[[0.5, 1.0], [-1.0, 0.25]]> : tensor<2x2xf32>
  %y = tflgpu.fully_connected %centred, %weights dynamic_range asymmetric
      : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}

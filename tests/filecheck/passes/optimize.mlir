// RUN: gpu-opt --optimize --print-debuginfo %s | filecheck %s

// Each rewrite opens the way for the next. Results keep the model's tensor names.
// CHECK-LABEL: @cascade(
func.func @cascade(%x: tensor<1x4x4x2xf32>) -> tensor<1x5xf32> {
  // CHECK-NEXT: tflgpu.constant dense<6.0> : tensor<3x3x3x2xf32> loc(
  // CHECK-NEXT: tflgpu.conv2d %x, %w pads [0, 0, 1, 0] : {{.*}} loc("scaled"
  // CHECK-NEXT: tflgpu.mean {{.*}} loc("pooled"
  // CHECK-NEXT: tflgpu.constant dense<1.0> : tensor<5x3xf32>
  // CHECK-NEXT: tflgpu.constant dense<0.5> : tensor<5xf32>
  // CHECK-NEXT: tflgpu.fully_connected {{.*}} loc("logits"
  // CHECK-NEXT: tflgpu.reshape {{.*}} loc("logits"
  // CHECK-NEXT: func.return
  %zeros = tflgpu.constant dense<0.0> : tensor<1x1x4x2xf32>
  %halves = tflgpu.constant dense<2.0> : tensor<3x3x3x2xf16>
  %three = tflgpu.constant dense<3.0> : tensor<f32>
  %v = tflgpu.constant dense<1.0> : tensor<5x1x1x3xf32>
  %bias = tflgpu.constant dense<0.5> : tensor<5xf32>
  %w = tflgpu.cast %halves : (tensor<3x3x3x2xf16>) -> tensor<3x3x3x2xf32>
  %joined = tflgpu.concat %x, %zeros axis 1
      : (tensor<1x4x4x2xf32>, tensor<1x1x4x2xf32>) -> tensor<1x5x4x2xf32>
  %a = tflgpu.conv2d %joined, %w
      : (tensor<1x5x4x2xf32>, tensor<3x3x3x2xf32>) -> tensor<1x3x2x3xf32> loc("features")
  %b = tflgpu.copy %a : (tensor<1x3x2x3xf32>) -> tensor<1x3x2x3xf32>
  %c = tflgpu.mul %b, %three
      : (tensor<1x3x2x3xf32>, tensor<f32>) -> tensor<1x3x2x3xf32> loc("scaled")
  %d = tflgpu.average_pool2d %c window [3, 2]
      : (tensor<1x3x2x3xf32>) -> tensor<1x1x1x3xf32> loc("pooled")
  %e = tflgpu.conv2d %d, %v : (tensor<1x1x1x3xf32>, tensor<5x1x1x3xf32>) -> tensor<1x1x1x5xf32>
  %f = tflgpu.reshape %e : (tensor<1x1x1x5xf32>) -> tensor<1x5xf32>
  %y = tflgpu.add %f, %bias : (tensor<1x5xf32>, tensor<5xf32>) -> tensor<1x5xf32> loc("logits")
  func.return %y : tensor<1x5xf32>
}

// CHECK-LABEL: @padded_global_pool_is_still_a_mean(
func.func @padded_global_pool_is_still_a_mean(%x: tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.mean
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.average_pool2d %p window [4, 4] : (tensor<1x4x4x1xf32>) -> tensor<1x1x1x1xf32>
  func.return %y : tensor<1x1x1x1xf32>
}

// CHECK-LABEL: @chosen_kernels_stand(
func.func @chosen_kernels_stand(%x: tensor<1x2x2x1xf32>, %w: tensor<1x3x3x1xf32>)
    -> tensor<1x2x2x1xf32> {
  // CHECK-NEXT: tflgpu.pad
  // CHECK-NEXT: tflgpu.conv2d %p, %w {kernel = #tflgpu.kernel<mine, rows = 2>}
  // CHECK-NEXT: tflgpu.pad %a
  // CHECK-NEXT: tflgpu.conv2d %q, %w :
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %a = tflgpu.conv2d %p, %w {kernel = #tflgpu.kernel<mine, rows = 2>}
      : (tensor<1x4x4x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32>
  %q = tflgpu.pad %a before [0, 1, 1, 0] after [0, 1, 1, 0] {kernel = #tflgpu.kernel<mine>}
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %y = tflgpu.conv2d %q, %w : (tensor<1x4x4x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32>
  func.return %y : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @groups_stand(
func.func @groups_stand(%x: tensor<3xf32>) -> tensor<3xf32> {
  // CHECK-NEXT: %a = tflgpu.relu %x
  // CHECK-NEXT: tflgpu.fused
  // CHECK-NEXT: %b = tflgpu.relu %x
  // CHECK-NEXT: %c = tflgpu.add %a, %b
  // CHECK-NEXT: %d = tflgpu.copy %c
  // CHECK-NEXT: tflgpu.yield %d
  %a = tflgpu.relu %x : (tensor<3xf32>) -> tensor<3xf32>
  %y = tflgpu.fused {
    %b = tflgpu.relu %x : (tensor<3xf32>) -> tensor<3xf32>
    %c = tflgpu.add %a, %b : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %d = tflgpu.copy %c : (tensor<3xf32>) -> tensor<3xf32>
    tflgpu.yield %d : tensor<3xf32>
  } : tensor<3xf32>
  func.return %y : tensor<3xf32>
}

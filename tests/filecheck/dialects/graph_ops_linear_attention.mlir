// RUN: gpu-opt --print-op-generic %s | gpu-opt | filecheck %s

// CHECK: %y, %next = tflgpu.gated_delta %q, %q, %v, %beta, %beta, %state :

func.func @main(%q: tensor<1x1x3x4xf32>,
    %v: tensor<1x2x3x5xf32>,
    %beta: tensor<1x2x3x1xf32>,
    %state: tensor<1x2x4x5xf32>) -> (tensor<1x2x3x5xf32>, tensor<1x2x4x5xf32>) {
  %y, %next = tflgpu.gated_delta %q, %q, %v, %beta, %beta, %state
      : (tensor<1x1x3x4xf32>, tensor<1x1x3x4xf32>, tensor<1x2x3x5xf32>, tensor<1x2x3x1xf32>,
      tensor<1x2x3x1xf32>, tensor<1x2x4x5xf32>) -> (tensor<1x2x3x5xf32>, tensor<1x2x4x5xf32>)
  func.return %y, %next : tensor<1x2x3x5xf32>, tensor<1x2x4x5xf32>
}

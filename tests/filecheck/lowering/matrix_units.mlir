// RUN: gpu-opt %s --select-kernels=target=amd,precision=f16,wmma11=true | filecheck %s --check-prefix=GFX11
// RUN: gpu-opt %s --select-kernels=target=amd,precision=f16,wmma12=true | filecheck %s --check-prefix=GFX12
// RUN: gpu-opt %s --select-kernels=target=intel,precision=f16-fast,dpas8=true | filecheck %s --check-prefix=ARC
// RUN: gpu-opt %s --select-kernels=target=intel,precision=f16,dpas16=true | filecheck %s --check-prefix=XE2
// RUN: gpu-opt %s --select-kernels=target=amd,precision=f32,wmma11=true | filecheck %s --check-prefix=PLAIN
// RUN: gpu-opt %s --select-kernels=target=amd,precision=f16,dpas8=true | filecheck %s --check-prefix=PLAIN

// GFX11-COUNT-2: <product_wmma11,
// GFX12-COUNT-2: <product_wmma12,
// ARC-COUNT-2: <product_dpas8,
// XE2-COUNT-2: <product_dpas16,
// PLAIN-COUNT-2: <{{product_fma|block}},
!x = tensor<1024x1024xf32>
func.func @main(%x: !x, %other: !x) -> !x {
  %weights = tflgpu.constant dense<0.5> : !x
  %a = tflgpu.fully_connected %x, %weights : (!x, !x) -> !x
  %b = tflgpu.matmul %a, %other : (!x, !x) -> !x
  func.return %b : !x
}

// Where each vendor keeps a convolution's weights, and how its tile grows with the layer.
// RUN: gpu-opt --select-kernels=target=adreno %s | filecheck %s --check-prefixes=ADRENO,ALL
// RUN: gpu-opt --select-kernels=target=mali %s | filecheck %s --check-prefixes=MALI,ALL
// RUN: gpu-opt --select-kernels=target=powervr %s | filecheck %s --check-prefixes=LOCAL,ALL
// RUN: gpu-opt --select-kernels=target=intel %s | filecheck %s --check-prefixes=COST,ALL
// RUN: gpu-opt --select-kernels=target=apple %s | filecheck %s --check-prefixes=COST,ALL
// RUN: gpu-opt --select-kernels=target=amd %s | filecheck %s --check-prefixes=COST,ALL
// RUN: gpu-opt --select-kernels=target=generic %s | filecheck %s --check-prefixes=COST,ALL

// A phone leaves the delegate's choice only if the probe finds its local memory far the fastest.
// RUN: gpu-opt --select-kernels=target=adreno,local-gbps=64,image-gbps=64 %s | filecheck %s --check-prefixes=ADRENO,ALL
// RUN: gpu-opt --select-kernels=target=adreno,local-gbps=260,image-gbps=64 %s | filecheck %s --check-prefixes=COST,ALL

// A device without local memory gets a kernel that needs none, and tensor cores need PTX.
// RUN: gpu-opt --select-kernels=target=intel,local-bytes=0 %s | filecheck %s --check-prefix=NOLOCAL
// RUN: gpu-opt --select-kernels=target=nvidia,precision=f16,ptx=false %s | filecheck %s --check-prefix=NOPTX
// RUN: gpu-opt --select-kernels=target=nvidia,precision=f32,ptx=true %s | filecheck %s --check-prefix=NOPTX
// RUN: gpu-opt --select-kernels=target=nvidia,precision=f16,ptx=true %s | filecheck %s --check-prefix=PTX

!small = tensor<1x8x8x8xf32>
!large = tensor<1x128x128x128xf32>
!wide = tensor<1x1x1x140000xf32>

// NOPTX-NOT: product_{{(wg)?}}mma
func.func @main(%small: !small, %large: !large, %row: tensor<1x256xf32>, %runtime: tensor<8x1x1x8xf32>,
                %wide: !wide, %pairs: tensor<140000x1x1x2xf32>) -> !small {
  %few = tflgpu.constant dense<0.5> : tensor<8x1x1x8xf32>
  %many = tflgpu.constant dense<0.5> : tensor<128x3x3x128xf32>
  %matrix = tflgpu.constant dense<0.5> : tensor<100x256xf32>

  // ADRENO: %small, %few {{.*}}<conv_direct, rows = {{\d+}}, slices = 2, constant = 1, threads = 128>
  // MALI: %small, %few {{.*}}<conv_direct, rows = 1, slices = 1, constant = 0, threads = 64>
  // LOCAL: %small, %few {{.*}}<product_fma,
  // NOLOCAL: %small, %few {{.*}}<conv_direct,
  %0 = tflgpu.conv2d %small, %few : (!small, tensor<8x1x1x8xf32>) -> !small

  // These weights fit nobody's constant memory.
  // ADRENO: %large, %many {{.*}}<conv_direct, rows = 4, slices = 2, constant = 0,
  // MALI: %large, %many {{.*}}<conv_direct, rows = 4, slices = 2, constant = 0,
  // COST: %large, %many {{.*}}<product_fma,
  // LOCAL: %large, %many {{.*}}<product_fma,
  // NOLOCAL: %large, %many {{.*}}<conv_direct,
  // PTX: %large, %many {{.*}}mma
  %1 = tflgpu.conv2d %large, %many pads [1, 1, 1, 1] : (!large, tensor<128x3x3x128xf32>) -> !large

  // Runtime weights are repacked into the arena, which is no constant memory.
  // ADRENO: %small, %runtime {{.*}}constant = 0,
  %2 = tflgpu.conv2d %small, %runtime : (!small, tensor<8x1x1x8xf32>) -> !small

  // One row gives a GPU too few threads, unless its sums are split.
  // ALL: %row, %matrix {{.*}}<block,
  %3 = tflgpu.fully_connected %row, %matrix
      : (tensor<1x256xf32>, tensor<100x256xf32>) -> tensor<1x100xf32>

  // More groups than a grid's third axis may hold.
  // ALL: %wide, %pairs {{.*}}<map,
  %4 = tflgpu.conv2d %wide, %pairs : (!wide, tensor<140000x1x1x2xf32>) -> !wide

  // NOPTX: func.return
  func.return %small : !small
}

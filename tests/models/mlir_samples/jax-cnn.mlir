module @jit_apply attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>, %arg3: tensor<4xf32>, %arg4: tensor<3xf32>, %arg5: tensor<3x3x4x3xf32>, %arg6: tensor<4xf32>, %arg7: tensor<3x3x3x4xf32>, %arg8: tensor<4xf32>, %arg9: tensor<3x3x1x4xf32>, %arg10: tensor<5xf32>, %arg11: tensor<108x5xf32>, %arg12: tensor<3xf32>, %arg13: tensor<3xf32>, %arg14: tensor<2x12x12x3xf32>) -> (tensor<2x5xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.convolution(%arg14, %arg7) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<2x12x12x3xf32>, tensor<3x3x3x4xf32>) -> tensor<2x12x12x4xf32>
    %1 = stablehlo.reshape %arg6 : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2, 3] : (tensor<1x1x1x4xf32>) -> tensor<2x12x12x4xf32>
    %3 = stablehlo.add %0, %2 : tensor<2x12x12x4xf32>
    %4 = stablehlo.broadcast_in_dim %arg0, dims = [3] : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %5 = stablehlo.broadcast_in_dim %arg1, dims = [3] : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %6 = stablehlo.broadcast_in_dim %4, dims = [0, 1, 2, 3] : (tensor<1x1x1x4xf32>) -> tensor<2x12x12x4xf32>
    %7 = stablehlo.subtract %3, %6 : tensor<2x12x12x4xf32>
    %cst = stablehlo.constant dense<9.99999974E-6> : tensor<f32>
    %8 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1x1x1x4xf32>
    %9 = stablehlo.add %5, %8 : tensor<1x1x1x4xf32>
    %10 = stablehlo.rsqrt %9 : tensor<1x1x1x4xf32>
    %11 = stablehlo.reshape %arg3 : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %12 = stablehlo.multiply %10, %11 : tensor<1x1x1x4xf32>
    %13 = stablehlo.broadcast_in_dim %12, dims = [0, 1, 2, 3] : (tensor<1x1x1x4xf32>) -> tensor<2x12x12x4xf32>
    %14 = stablehlo.multiply %7, %13 : tensor<2x12x12x4xf32>
    %15 = stablehlo.reshape %arg2 : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %16 = stablehlo.broadcast_in_dim %15, dims = [0, 1, 2, 3] : (tensor<1x1x1x4xf32>) -> tensor<2x12x12x4xf32>
    %17 = stablehlo.add %14, %16 : tensor<2x12x12x4xf32>
    %18 = call @relu(%17) : (tensor<2x12x12x4xf32>) -> tensor<2x12x12x4xf32>
    %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %19 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<f32>
    %20 = "stablehlo.reduce_window"(%18, %19) <{base_dilations = array<i64: 1, 1, 1, 1>, padding = dense<0> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
    ^bb0(%arg15: tensor<f32>, %arg16: tensor<f32>):
      %71 = stablehlo.maximum %arg15, %arg16 : tensor<f32>
      stablehlo.return %71 : tensor<f32>
    }) : (tensor<2x12x12x4xf32>, tensor<f32>) -> tensor<2x6x6x4xf32>
    %21 = stablehlo.convolution(%20, %arg9) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 4 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<2x6x6x4xf32>, tensor<3x3x1x4xf32>) -> tensor<2x3x3x4xf32>
    %22 = stablehlo.reshape %arg8 : (tensor<4xf32>) -> tensor<1x1x1x4xf32>
    %23 = stablehlo.broadcast_in_dim %22, dims = [0, 1, 2, 3] : (tensor<1x1x1x4xf32>) -> tensor<2x3x3x4xf32>
    %24 = stablehlo.add %21, %23 : tensor<2x3x3x4xf32>
    %25 = call @relu6(%24) : (tensor<2x3x3x4xf32>) -> tensor<2x3x3x4xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %26 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<f32>
    %27 = "stablehlo.reduce_window"(%25, %26) <{base_dilations = array<i64: 1, 1, 1, 1>, padding = dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 1, 1, 1>}> ({
    ^bb0(%arg15: tensor<f32>, %arg16: tensor<f32>):
      %71 = stablehlo.add %arg15, %arg16 : tensor<f32>
      stablehlo.return %71 : tensor<f32>
    }) : (tensor<2x3x3x4xf32>, tensor<f32>) -> tensor<2x3x3x4xf32>
    %cst_2 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %28 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<2x3x3x4xf32>
    %29 = stablehlo.divide %27, %28 : tensor<2x3x3x4xf32>
    %30 = stablehlo.convolution(%29, %arg5) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[2, 1], [2, 1]], lhs_dilate = [2, 2], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<2x3x3x4xf32>, tensor<3x3x4x3xf32>) -> tensor<2x6x6x3xf32>
    %31 = stablehlo.reshape %arg4 : (tensor<3xf32>) -> tensor<1x1x1x3xf32>
    %32 = stablehlo.broadcast_in_dim %31, dims = [0, 1, 2, 3] : (tensor<1x1x1x3xf32>) -> tensor<2x6x6x3xf32>
    %33 = stablehlo.add %30, %32 : tensor<2x6x6x3xf32>
    %34 = stablehlo.reshape %33 : (tensor<2x6x6x3xf32>) -> tensor<2x6x6x3x1xf32>
    %35 = chlo.square %34 : tensor<2x6x6x3x1xf32> -> tensor<2x6x6x3x1xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %36 = stablehlo.reduce(%34 init: %cst_3) applies stablehlo.add across dimensions = [1, 2, 4] : (tensor<2x6x6x3x1xf32>, tensor<f32>) -> tensor<2x3xf32>
    %cst_4 = stablehlo.constant dense<3.600000e+01> : tensor<f32>
    %37 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
    %38 = stablehlo.divide %36, %37 : tensor<2x3xf32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %39 = stablehlo.reduce(%35 init: %cst_5) applies stablehlo.add across dimensions = [1, 2, 4] : (tensor<2x6x6x3x1xf32>, tensor<f32>) -> tensor<2x3xf32>
    %cst_6 = stablehlo.constant dense<3.600000e+01> : tensor<f32>
    %40 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
    %41 = stablehlo.divide %39, %40 : tensor<2x3xf32>
    %42 = chlo.square %38 : tensor<2x3xf32> -> tensor<2x3xf32>
    %43 = stablehlo.subtract %41, %42 : tensor<2x3xf32>
    %cst_7 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %44 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
    %45 = stablehlo.maximum %44, %43 : tensor<2x3xf32>
    %46 = stablehlo.broadcast_in_dim %38, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x1xf32>
    %47 = stablehlo.reshape %46 : (tensor<2x3x1xf32>) -> tensor<2x3xf32>
    %48 = stablehlo.broadcast_in_dim %45, dims = [0, 1] : (tensor<2x3xf32>) -> tensor<2x3x1xf32>
    %49 = stablehlo.reshape %48 : (tensor<2x3x1xf32>) -> tensor<2x3xf32>
    %50 = stablehlo.broadcast_in_dim %47, dims = [0, 3] : (tensor<2x3xf32>) -> tensor<2x1x1x3xf32>
    %51 = stablehlo.broadcast_in_dim %49, dims = [0, 3] : (tensor<2x3xf32>) -> tensor<2x1x1x3xf32>
    %52 = stablehlo.broadcast_in_dim %50, dims = [0, 1, 2, 3] : (tensor<2x1x1x3xf32>) -> tensor<2x6x6x3xf32>
    %53 = stablehlo.subtract %33, %52 : tensor<2x6x6x3xf32>
    %cst_8 = stablehlo.constant dense<9.99999997E-7> : tensor<f32>
    %54 = stablehlo.broadcast_in_dim %cst_8, dims = [] : (tensor<f32>) -> tensor<2x1x1x3xf32>
    %55 = stablehlo.add %51, %54 : tensor<2x1x1x3xf32>
    %56 = stablehlo.rsqrt %55 : tensor<2x1x1x3xf32>
    %57 = stablehlo.reshape %arg13 : (tensor<3xf32>) -> tensor<1x1x1x3xf32>
    %58 = stablehlo.broadcast_in_dim %57, dims = [0, 1, 2, 3] : (tensor<1x1x1x3xf32>) -> tensor<2x1x1x3xf32>
    %59 = stablehlo.multiply %56, %58 : tensor<2x1x1x3xf32>
    %60 = stablehlo.broadcast_in_dim %59, dims = [0, 1, 2, 3] : (tensor<2x1x1x3xf32>) -> tensor<2x6x6x3xf32>
    %61 = stablehlo.multiply %53, %60 : tensor<2x6x6x3xf32>
    %62 = stablehlo.reshape %arg12 : (tensor<3xf32>) -> tensor<1x1x1x3xf32>
    %63 = stablehlo.broadcast_in_dim %62, dims = [0, 1, 2, 3] : (tensor<1x1x1x3xf32>) -> tensor<2x6x6x3xf32>
    %64 = stablehlo.add %61, %63 : tensor<2x6x6x3xf32>
    %65 = stablehlo.reshape %64 : (tensor<2x6x6x3xf32>) -> tensor<2x108xf32>
    %66 = stablehlo.dot_general %65, %arg11, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x108xf32>, tensor<108x5xf32>) -> tensor<2x5xf32>
    %67 = stablehlo.reshape %arg10 : (tensor<5xf32>) -> tensor<1x5xf32>
    %68 = stablehlo.broadcast_in_dim %67, dims = [0, 1] : (tensor<1x5xf32>) -> tensor<2x5xf32>
    %69 = stablehlo.add %66, %68 : tensor<2x5xf32>
    %70 = call @log_softmax(%69) : (tensor<2x5xf32>) -> tensor<2x5xf32>
    return %70 : tensor<2x5xf32>
  }
  func.func private @relu(%arg0: tensor<2x12x12x4xf32>) -> tensor<2x12x12x4xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x12x12x4xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<2x12x12x4xf32>
    return %1 : tensor<2x12x12x4xf32>
  }
  func.func private @relu6(%arg0: tensor<2x3x3x4xf32>) -> tensor<2x3x3x4xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x3x3x4xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<2x3x3x4xf32>
    %cst_0 = stablehlo.constant dense<6.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<2x3x3x4xf32>
    %3 = stablehlo.minimum %1, %2 : tensor<2x3x3x4xf32>
    return %3 : tensor<2x3x3x4xf32>
  }
  func.func private @log_softmax(%arg0: tensor<2x5xf32>) -> tensor<2x5xf32> {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<2x5xf32>, tensor<f32>) -> tensor<2xf32>
    %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %2 = stablehlo.maximum %1, %0 : tensor<2xf32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<2xf32>) -> tensor<2x1xf32>
    %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x5xf32>
    %5 = stablehlo.subtract %arg0, %4 : tensor<2x5xf32>
    %6 = stablehlo.exponential %5 : tensor<2x5xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = stablehlo.reduce(%6 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<2x5xf32>, tensor<f32>) -> tensor<2xf32>
    %8 = stablehlo.broadcast_in_dim %7, dims = [0] : (tensor<2xf32>) -> tensor<2x1xf32>
    %9 = stablehlo.log %8 : tensor<2x1xf32>
    %10 = stablehlo.broadcast_in_dim %9, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x5xf32>
    %11 = stablehlo.subtract %5, %10 : tensor<2x5xf32>
    return %11 : tensor<2x5xf32>
  }
}

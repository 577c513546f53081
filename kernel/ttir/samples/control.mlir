#loc = loc("/kernel.py":12:0)
#loc1 = loc("/kernel.py":13:6)
#loc2 = loc("/kernel.py":14:28)
#loc8 = loc("t")
#loc20 = loc("p"(#loc))
#loc21 = loc("q"(#loc))
#loc22 = loc("h"(#loc))
#loc23 = loc("n"(#loc))
#loc24 = loc("t"(#loc1))
#loc26 = loc("j"(#loc2))
#loc33 = loc("t"(#loc24))
"builtin.module"() ({
  "tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}, {}], function_type = (!tt.ptr<f32>, !tt.ptr<i32>, !tt.ptr<f16>, i32) -> (), sym_name = "control", sym_visibility = "public"}> ({
  ^bb0(%p: !tt.ptr<f32> loc("p"(#loc)), %q: !tt.ptr<i32> loc("q"(#loc)), %h: !tt.ptr<f16> loc("h"(#loc)), %n: i32 loc("n"(#loc))):
    %t = "arith.constant"() <{value = 1.000000e-01 : f32}> : () -> f32 loc(#loc24)
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32 loc(#loc2)
    %1 = "arith.constant"() <{value = 2 : i32}> : () -> i32 loc(#loc2)
    %2 = "arith.bitcast"(%0) : (i32) -> i32 loc(#loc2)
    %3 = "arith.bitcast"(%n) : (i32) -> i32 loc(#loc2)
    %4 = "arith.bitcast"(%1) : (i32) -> i32 loc(#loc2)
    %5 = "ub.poison"() <{value = #ub.poison}> : () -> i32 loc(#loc2)
    %t_0 = "scf.for"(%2, %3, %4, %t) ({
    ^bb0(%j: i32 loc("j"(#loc2)), %t_8: f32 loc("t"(#loc24))):
      %t_9 = "tt.addptr"(%p, %j) : (!tt.ptr<f32>, i32) -> !tt.ptr<f32> loc(#loc27)
      %t_10 = "tt.load"(%t_9) <{boundaryCheck = array<i32>, cache = 1 : i32, evict = 1 : i32, isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (!tt.ptr<f32>) -> f32 loc(#loc28)
      %t_11 = "arith.addf"(%t_8, %t_10) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32 loc(#loc29)
      "scf.yield"(%t_11) : (f32) -> () loc(#loc6)
    }) {tt.num_stages = 2 : i32} : (i32, i32, i32, f32) -> f32 loc(#loc25)
    %t_1 = "scf.while"(%t_0) ({
    ^bb0(%t_7: f32 loc("t")):
      %12 = "arith.constant"() <{value = 3 : i32}> : () -> i32 loc(#loc9)
      %13 = "arith.sitofp"(%12) : (i32) -> f32 loc(#loc9)
      %14 = "arith.cmpf"(%t_7, %13) <{fastmath = #arith.fastmath<none>, predicate = 4 : i64}> : (f32, f32) -> i1 loc(#loc9)
      "scf.condition"(%14, %t_7) : (i1, f32) -> () loc(#loc9)
    }, {
    ^bb0(%t_3: f32 loc("t")):
      %t_4 = "arith.constant"() <{value = 2 : i32}> : () -> i32 loc(#loc31)
      %t_5 = "arith.constant"() <{value = 2.000000e+00 : f32}> : () -> f32 loc(#loc31)
      %t_6 = "arith.addf"(%t_3, %t_5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32 loc(#loc31)
      "scf.yield"(%t_6) : (f32) -> () loc(#loc11)
    }) : (f32) -> f32 loc(#loc34)
    %6 = "arith.constant"() <{value = 7 : i32}> : () -> i32 loc(#loc12)
    %7 = "arith.cmpi"(%n, %6) <{predicate = 0 : i64}> : (i32, i32) -> i1 loc(#loc12)
    "cf.cond_br"(%7)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> () loc(#loc12)
  ^bb1:  // pred: ^bb0
    "tt.return"() : () -> () loc(#loc13)
  ^bb2:  // pred: ^bb0
    "cf.br"()[^bb4] : () -> () loc(#loc)
  ^bb3:  // no predecessors
    "cf.br"()[^bb4] : () -> () loc(#loc)
  ^bb4:  // 2 preds: ^bb2, ^bb3
    %8 = "arith.constant"() <{value = 2 : i32}> : () -> i32 loc(#loc14)
    %9 = "arith.cmpi"(%n, %8) <{predicate = 4 : i64}> : (i32, i32) -> i1 loc(#loc14)
    %10 = "scf.if"(%9) ({
      %t_2 = "tt.extern_elementwise"(%t_1) <{libname = "", libpath = "", pure = true, symbol = "__nv_tanhf"}> : (f32) -> f32 loc(#loc35)
      "scf.yield"(%t_2) : (f32) -> () loc(#loc35)
    }, {
      "scf.yield"(%t_1) : (f32) -> () loc(#loc15)
    }) : (i1) -> f32 loc(#loc15)
    %11 = "arith.truncf"(%10) : (f32) -> f16 loc(#loc17)
    "tt.store"(%h, %11) <{boundaryCheck = array<i32>, cache = 1 : i32, evict = 1 : i32}> : (!tt.ptr<f16>, f16) -> () loc(#loc17)
    "tt.return"() : () -> () loc(#loc18)
  }) {noinline = false} : () -> () loc(#loc)
  "tt.func"() <{function_type = () -> (), sym_name = "unfinished", sym_visibility = "private"}> ({
  ^bb0:
  }) {noinline = false} : () -> () loc(#loc19)
}) : () -> () loc(#loc)
#loc3 = loc("/kernel.py":15:21)
#loc4 = loc("/kernel.py":15:19)
#loc5 = loc("/kernel.py":15:11)
#loc6 = loc("/kernel.py":15:8)
#loc7 = loc("/kernel.py":16:4)
#loc9 = loc("/kernel.py":16:12)
#loc10 = loc("/kernel.py":17:12)
#loc11 = loc("/kernel.py":17:8)
#loc12 = loc("/kernel.py":18:10)
#loc13 = loc("/kernel.py":19:8)
#loc14 = loc("/kernel.py":20:9)
#loc15 = loc("/kernel.py":20:7)
#loc16 = loc("/kernel.py":21:25)
#loc17 = loc("/kernel.py":22:15)
#loc18 = loc("/kernel.py":22:4)
#loc19 = loc(unknown)
#loc25 = loc("t"(#loc2))
#loc27 = loc("t"(#loc3))
#loc28 = loc("t"(#loc4))
#loc29 = loc("t"(#loc5))
#loc30 = loc("t"(#loc7))
#loc31 = loc("t"(#loc10))
#loc32 = loc("t"(#loc16))
#loc34 = loc("t"(#loc30))
#loc35 = loc("t"(#loc32))


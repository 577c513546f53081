#include "fuzzers/generator/generator.h"

#include <set>

#include "kernel/case_file/case_file.h"
#include "kernel/model/model.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"
#include "kernel/program/verify.h"
#include "kernel/properties.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

// Smaller than a campaign's cases, which cost more and take no other path.
GeneratorSettings small(Profile profile, Target target = cuda_target(90)) {
  return {.target = std::move(target), .profile = profile, .input_sets = 3, .max_tile_bits = 8};
}

// What the first `count` cases of a campaign are like.
struct Census {
  Census(const GeneratorSettings& settings, std::uint64_t count) {
    for (std::uint64_t index = 0; index < count; ++index) {
      const Case c = generate(settings, 1, index);
      bool traps = false;
      for (const Expectation& expected : expect_all(c)) {
        written += expected.written;
        tight += expected.tight;
        for (const Expectation::Contents& contents : expected.buffers) {
          for (std::size_t i = 0; i < contents.written.size(); ++i) {
            olds += contents.allowed.allowed(i).kind == Allowed::Kind::Old ? 1 : 0;
          }
        }
        traps |= expected.traps.certain;
      }
      trapping += traps ? 1 : 0;
      walk(c.program.kernel, [&](const Statement& statement) { ops.insert(statement.op->name); });
    }
  }

  std::int64_t written = 0;
  std::int64_t tight = 0;
  std::int64_t olds = 0;
  int trapping = 0;
  std::set<std::string_view> ops;
};

using EveryProfile = testing::TestWithParam<std::string_view>;

TEST_P(EveryProfile, RememberedResultsChangeNoExpectation) {
  for (std::uint64_t index = 0; index < 60; ++index) {
    const Case c = generate(small(parse_profile(GetParam())), 2, index);
    const std::vector<Expectation> remembered = expect_all(c);
    for (std::size_t set = 0; set < c.inputs.size(); ++set) {
      SCOPED_TRACE(fmt::format("case {}, input set {}", index, set));
      const Expectation computed = expect(c, set, static_cast<Memo*>(nullptr));
      EXPECT_EQ(remembered[set].traps.possible, computed.traps.possible);
      EXPECT_EQ(remembered[set].traps.certain, computed.traps.certain);
      for (std::size_t b = 0; b < c.buffers.size(); ++b) {
        const Tile& tile = computed.buffers[b].allowed;
        ASSERT_EQ(remembered[set].buffers[b].written, computed.buffers[b].written);
        for (std::size_t i = 0; i < tile.size(); ++i)
          ASSERT_EQ(remembered[set].buffers[b].allowed.allowed(i), tile.allowed(i));
      }
    }
  }
}

TEST_P(EveryProfile, AnyBytesGiveAValidCaseThatSurvivesSaving) {
  expect_property(150, [] {
    const auto bytes = *rc::gen::scale(8, rc::gen::container<std::vector<std::uint8_t>>(
                                              rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint8_t>())));
    const std::array targets{cuda_target(90), cuda_target(80), interpreter_target()};
    const GeneratorSettings settings = small(parse_profile(GetParam()), targets.at(any_below(targets.size())));
    Choices choices(bytes);
    const Case c = generate(settings, choices);
    verify(c);
    RC_ASSERT(settings.target.offers(c.program));
    const std::vector<Expectation> before = expect_all(c);

    const Case loaded = parse_case(case_text(c));
    RC_ASSERT(case_text(loaded) == case_text(c));
    RC_ASSERT(annotated_source(loaded) == annotated_source(c));
    const std::vector<Expectation> after = expect_all(loaded);
    for (std::size_t set = 0; set < c.inputs.size(); ++set) {
      RC_ASSERT(loaded.inputs[set].buffers == c.inputs[set].buffers);
      for (std::size_t b = 0; b < c.buffers.size(); ++b) {
        RC_ASSERT(after[set].buffers[b].allowed.bits() == before[set].buffers[b].allowed.bits());
      }
    }
  });
}

TEST(AscendCases, StayWithinWhatTheChipOffers) {
  for (const char* chip : {"Ascend910B4", "Ascend910_9589"}) {
    const GeneratorSettings settings = small(Profile::Default, Arch::parse(chip).target());
    std::set<std::string> tunings;
    for (std::uint64_t index = 0; index < 300; ++index) {
      const Case c = parse_case(case_text(generate(settings, 1, index)));
      expect_all(c);
      ASSERT_TRUE(settings.target.offers(c)) << c.note;
      ASSERT_TRUE(c.options.ascend_tolerance);
      tunings.insert(c.options.tuning);
    }
    EXPECT_EQ(tunings.size(), settings.target.tunings.size() + 1);
  }
  EXPECT_THROW(generate(small(Profile::Fp8, Arch::parse(kUsualChip).target()), 1, 0), BadInput);
}

TEST(AscendCases, ALimitIsNamedAndHoldsOnlyWhereItIsDocumented) {
  const auto lack = [](const char* arch, std::string_view text) {
    return Arch::parse(arch).target().lack(sketch(text)).value_or(Lack{}).subject;
  };
  constexpr std::string_view kWhere = "a = tile int64 1 2; m = lt a 2:int64; w = where m a 0:int64; result w";
  EXPECT_EQ(lack("Ascend910B4", kWhere), "where and permute of int64");
  EXPECT_EQ(lack("Ascend910_9391", kWhere), "where and permute of int64");
  EXPECT_EQ(lack("Ascend910_9589", kWhere), "");
  EXPECT_EQ(lack("sm_90", kWhere), "");
  EXPECT_EQ(lack("Ascend910B4", "a = tile uint32 1 2; result a"), "addptr on uint32");
  EXPECT_EQ(lack("sm_80", "a = tile fp32 1; b = cast a to=fp8e5; result b"), "cast from fp32 to fp8e5");
  EXPECT_EQ(lack("Ascend910B4", "a = tile fp32 1; b = libdevice.tanh a; result b"), "libdevice.tanh");
  EXPECT_EQ(lack("Ascend910B4", "debug; a = tile int32 1; result a"), "the launch option debug");
  EXPECT_EQ(lack("Ascend910B4", "a = tile fp32 1.0; e = exp a; result e"),
            R"(NVIDIA's accuracy for exp; set "tolerant": true in the case's options)");
  for (const char* unknown : {"Ascend310B1", "Ascend910B\"", "910B4", ""}) EXPECT_THROW(Arch::parse(unknown), BadInput);
}

TEST(AscendCases, ToleranceWidensOnlyWhatIsDocumented) {
  const auto allowed = [](std::string_view text, bool tolerant) {
    Case c = sketch(text);
    c.options.ascend_tolerance = tolerant;
    EXPECT_NE(case_text(c).find(tolerant ? R"("version": 3)" : R"("version": 2)"), std::string::npos);
    return expect(c, 0).buffers.back().allowed.allowed(0);
  };
  const auto allows_value = [](const Allowed& result, double value) {
    return allows(DType::F32, result, encode(DType::F32, value));
  };
  constexpr std::string_view kExp = "a = tile fp32 0.0; e = exp a; result e";
  EXPECT_FALSE(allows_value(allowed(kExp, false), 1.000015));
  EXPECT_TRUE(allows_value(allowed(kExp, true), 1.000015));
  EXPECT_FALSE(allows_value(allowed(kExp, true), 1.000025));
  EXPECT_TRUE(allowed("a = tile fp32 0.1; s = fadd a a; result s", true).is_exact());
  EXPECT_EQ(allowed("a = tile int64 16777217; r = rem a 7:int64; result r", true), Allowed::any());
  EXPECT_EQ(allowed("a = tile int64 16777216; r = rem a 7:int64; result r", true), Allowed::exact(1));
  EXPECT_EQ(allowed("a = tile int32 16777217; q = div a 1; result q", true), Allowed::exact(16777217));
}

TEST_P(EveryProfile, NearlyEveryElementIsHeldToOnePattern) {
  const Census census(small(parse_profile(GetParam())), 300);
  ASSERT_GT(census.written, 0);
  // The atomics profile is there to store old values, which are judged together and not one by one.
  const std::int64_t written = census.written - (GetParam() == "atomics" ? census.olds : 0);
  EXPECT_GE(static_cast<double>(census.tight) / static_cast<double>(written), 0.95);
}

INSTANTIATE_TEST_SUITE_P(Generator, EveryProfile, testing::ValuesIn(kProfileNames),
                         [](const auto& each) { return std::string(each.param); });

TEST(Generator, ACaseDependsOnItsSeedAndIndexAlone) {
  const GeneratorSettings settings{.target = cuda_target(90), .input_sets = 2};
  std::vector<std::string> texts;
  std::set<std::string> kernels;
  for (std::uint64_t n = 0; n < 20; ++n) {
    const Case c = generate(settings, n % 2, n / 2);
    texts.push_back(case_text(c));
    kernels.insert(kernel_source(c));
  }
  EXPECT_EQ(kernels.size(), texts.size());
  for (std::uint64_t n = texts.size(); n-- > 0;)
    EXPECT_TRUE(case_text(generate(settings, n % 2, n / 2)) == texts[n]) << n;
}

TEST(Generator, MakesEveryDeclaredOp) {
  GeneratorSettings settings = small(Profile::Default);
  settings.input_sets = 1;
  settings.max_tile_bits = 9;
  Census census(settings, 3000);
  settings.profile = Profile::Overflow;
  census.ops.merge(Census(settings, 100).ops);
  settings.profile = Profile::Dots;
  settings.max_tile_bits = 11;
  census.ops.merge(Census(settings, 100).ops);
  std::set<std::string_view> missing;
  for (const Op* op : all_ops()) {
    if (!census.ops.contains(op->name)) missing.insert(op->name);
  }
  // These are too many and too rare to wait for, so math_test.cc takes their step alone.
  for (const std::span<const Op> list : {math_ops(), random_ops(), custom_ops()}) {
    for (const Op& op : list) missing.erase(op.name);
  }
  EXPECT_EQ(missing, std::set<std::string_view>());
}

TEST(Generator, AThirdOfTheOverflowCasesMustTrap) {
  const Census census(small(Profile::Overflow), 300);
  EXPECT_GE(census.trapping, 100);
  EXPECT_LE(census.trapping, 250);
}

}  // namespace
}  // namespace tridiff

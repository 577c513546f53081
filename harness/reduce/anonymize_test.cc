#include "harness/reduce/anonymize.h"

#include <gmock/gmock.h>

#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using testing::HasSubstr;
using testing::Not;

// As `capture` would make it.
Case captured(std::string_view text) {
  Case c = sketch(text);
  c.note = "secret/model.py";
  walk(c.program.kernel, [](Statement& statement) { statement.line = 1; });
  attach(c, {.name = "secret_kernel", .text = "def kernel(): secret\n", .params = param_names(c)});
  return c;
}

// Every case that the predicate sees must be valid and defined, also after a trip through its file.
std::optional<Case> anonymized(const Case& c, const std::function<bool(const InputSet&)>& fails) {
  return anonymize(c, [&](const Case& candidate, const std::vector<Expectation>&) {
    EXPECT_EQ(error_of([&] { expect_all(parse_case(case_text(candidate))); }), "no error");
    EXPECT_THAT(case_text(candidate), Not(HasSubstr("secret")));
    return fails(candidate.inputs[0]);
  });
}

TEST(Anonymize, GivesTheSameCaseWhateverTheUsersValuesWere) {
  const auto text_for = [](std::string_view data, std::string_view scale, std::string_view count) {
    const Case c = captured(
        fmt::format("x = tile fp32 {}; s = scalar fp32 {}; n = scalar int32 {}; m = gt n 0; assert m message=secret; "
                    "y = fmul x s; z = fadd y {}; k = xor n {}0; result z; result k",
                    data, scale, count, scale, count));
    // Neither ones nor a ramp will do.
    const auto has_negative = [](const InputSet& input) { return std::ranges::max(input.buffers[0]) > 0x80000000; };
    const Case shared = anonymized(c, has_negative).value();
    EXPECT_TRUE(has_negative(shared.inputs[0]));
    EXPECT_EQ(shared.source, nullptr);
    walk(shared.program.kernel, [](const Statement& statement) { EXPECT_EQ(statement.line, 0); });
    return case_text(shared);
  };
  EXPECT_EQ(text_for("-1.25 3 0 7.5", "0.37", "77"), text_for("9 -2.5 11 1", "41.5", "12345"));
}

TEST(Anonymize, KeepsTinyIndicesOnlyIfTheFailureNeedsThem) {
  const Case c = captured("i = tile int32 3 0 2 123456; b = tile uint8 104 105 33 7; result i; result b");
  const auto starts_with_3_0_2 = [](const InputSet& input) {
    return input.buffers[0][0] == 3 && input.buffers[0][1] == 0 && input.buffers[0][2] == 2;
  };
  const InputSet kept = anonymized(c, starts_with_3_0_2).value().inputs[0];
  EXPECT_THAT(kept.buffers[0], testing::ElementsAre(3, 0, 2, 1));
  EXPECT_THAT(kept.buffers[1], testing::Each(1));
  EXPECT_THAT(anonymized(c, [](const InputSet&) { return true; }).value().inputs[0].buffers[0], testing::Each(1));
}

TEST(Anonymize, GivesNothingIfOnlyTheUsersDataOrSourceFails) {
  Case c = captured("x = tile int32 123456 7; y = div 100 x; result y");
  EXPECT_FALSE(anonymized(c, [](const InputSet& input) { return input.buffers[0][0] == 123456; }));
  attach(c, {.name = "secret_kernel", .text = "secret", .params = param_names(c), .unjudged = "it was not imported"});
  EXPECT_FALSE(anonymized(c, [](const InputSet&) { return true; }));
}

}  // namespace
}  // namespace tridiff

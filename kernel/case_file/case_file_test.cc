// The reader and the verifier, on the example of docs/case-format.md broken in one place at a time.
#include "kernel/case_file/case_file.h"

#include <gmock/gmock.h>

#include <random>

#include "kernel/printing/source.h"
#include "kernel/testing.h"
#include "support/files.h"

namespace tridiff {
namespace {

using testing::HasSubstr;

std::string example() {
  const std::string page = read_file(TRIDIFF_SOURCE_DIR "/docs/case-format.md", kMaxCaseFileBytes);
  constexpr std::string_view kFence = "```json\n";
  const std::size_t start = page.find(kFence) + kFence.size();
  return page.substr(start, page.find("```", start) - start);
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int n = 0; n < count; ++n) all += text;
  return all;
}

struct Change {
  std::string_view from;
  std::string to;
  std::string_view error;
};

void expect_errors(std::initializer_list<Change> changes) {
  for (const Change& change : changes) {
    std::string text = example();
    ASSERT_THAT(text, HasSubstr(change.from));
    text.replace(text.find(change.from), change.from.size(), change.to);
    EXPECT_THAT(error_of([&] { parse_case(text); }), HasSubstr(change.error));
  }
}

TEST(CaseFile, TheExampleIsWhatTheWriterWrites) {
  const Case c = parse_case(example());
  EXPECT_EQ(case_text(c), example());
  EXPECT_EQ(expect(c, 0).buffers[1].allowed.bits(), (std::vector<Bits>{9, 18, 27, 0xfff7}));
}

TEST(CaseFile, RefusesWhatIsNotACaseFile) {
  expect_errors({
      {"tridiff-case", "tridiff-other", "not a file of this kind"},
      {R"("version": 2)", R"("version": 4)", "upgrade tridiff"},
      {R"("version": 2)", R"("version": 0)", "no format version 0"},
      {R"("version": 2)", R"("version": 2, "version": 2)", "\"version\" is repeated"},
      {R"("size": 4)", R"("size": 4, "size": 4)", "\"size\" is repeated"},
      {R"("note": ")", "\"note\": \"\xff", "valid UTF-8 JSON"},
      {"[1, 1, 1]", repeated("[", 100'000), "nests deeper than 100"},
      {"[1, 1, 1]", "[" + repeated("{},", 300'000) + "1]", "more than 3 axes"},
      {R"("grid")", R"("grids")", "unknown key \"grids\""},
  });
  const std::string text = example();
  for (std::size_t size = 0; size + 1 < text.size(); size += 13) {
    EXPECT_THAT(error_of([&] { parse_case(text.substr(0, size)); }), HasSubstr("not complete"));
  }
}

TEST(CaseFile, RefusesABadLaunch) {
  expect_errors({
      {"[1, 1, 1]", "[0]", "1 to 65535 programs"},
      {"[1, 1, 1]", "[4294967296, 4294967296]", "1 to 65535 programs"},
      {"[1, 1, 1]", "[1.5]", "must be an integer"},
      {R"("num_warps": 4)", R"("num_warps": 3)", "power of two up to 32"},
      {R"("num_warps": 4)", R"("num_warps": 4294967300)", "power of two up to 32"},
      {R"("num_stages": 3)", R"("num_stages": -1)", "0 to 16"},
      {R"("debug": false)", R"("debug": 0)", "true or false"},
  });
}

TEST(CaseFile, RefusesBadBuffersAndArguments) {
  expect_errors({
      {R"("size": 4)", R"("size": 0)", "buffer 0 has no elements"},
      {R"("size": 4)", R"("size": 9223372036854775807)", "more than 16777216 elements"},
      {R"("size": 4)", R"("size": 5)", "has 5 elements, but an input set gives 4"},
      {R"("type": "int16")", R"("type": "short")", "unknown type 'short'"},
      {R"("type": "int16")", R"("type": "fp16")", "parameter 0 needs a buffer of int16"},
      {R"("buffer": 1)", R"("buffer": -1)", "parameter 1 needs a buffer"},
      {R"("offset": 0)", R"("offset": 4)", "points outside its buffer"},
      {R"("type": "int32")", R"("type": "int8")", "must be int32, int64 or fp32"},
      {R"("type": "int32")", R"("type": "int32[2]")", "parameter 2 is a tile"},
      {R"("type": "int32")", R"("type": "int32", "offset": 1)", "a scalar parameter has no buffer"},
      {"ffff", "1ffff", "too wide for int16"},
      {"ffff", "-1", "'-1' is not a number"},
      {"null", "null, null", "lists 3 buffers"},
      {R"("n0": "2")", R"("n0": "2147483648")", "does not fit int32"},
      {R"("n0": "2")", R"("n1": "2")", "\"n0\" is missing"},
      {R"("n0": "2")", R"("n0": "2", "n1": "2")", "not a parameter"},
      {R"("inputs": [)", R"("inputs": [{"scalars": {"n0": "16"}, "buffers": ["0 0 0 0", null]},)", "in all input sets"},
      {R"("inputs": [)", R"("inputs": [{"scalars": {"n0": "3"}, "buffers": [null, null]},)", "only some input sets"},
  });
}

TEST(CaseFile, RefusesABadProgram) {
  const auto before = [](const std::string& statements) { return R"("body": [)" + statements + ","; };
  expect_errors({
      {R"("op": "load")", R"("op": "lod")", "statement 3: unknown op 'lod'"},
      {R"(["v1"])", R"(["v9"])", "'v9' is not defined"},
      {"v1: *int16[4]", "v0: *int16[4]", "'v0' is defined twice"},
      {"v1: *int16[4]", "v1", "not of the form"},
      {"v2: int16[4]", "v2: int16[3]", "not a power of two"},
      {"v2: int16[4]", "v2: int8[4]", "statement 3 (load): gives int16[4], not int8[4]"},
      {R"("v2: int16[4]")", R"("v2: int16[4]", "w: int16[4]")", "defines 1 values, not 2"},
      {"\"3: int16", "\"3: int8", "statement 4 (for): statement 5 (mul): its operands differ in type"},
      {"\"3: int16", "\"32768: int16", "does not fit int16"},
      {R"("start": 0)", R"("start": "0")", "needs \"start\", an integer"},
      {R"("start": 0)", R"("start": 0, "stop": 4)", "takes no \"stop\""},
      {R"(["v7", "v3"])", R"(["v7", "v6"])", "not defined here"},
      {R"("yield": ["v6"])", R"("yield": [])", "must yield the types that it carries"},
      {R"("op": "load")", R"("op": "load", "regions": [{}])", "takes 0 regions"},
      {R"("body": [)", before(R"({"op": "if", "args": ["1: int1"]})"), "takes 2 regions"},
      {R"("body": [)", before(repeated(R"({"op": "assert"},)", kMaxStatements) + "{}"), "more than 10000 statements"},
      {R"("body": [)",
       before(repeated(R"({"op": "if", "args": ["1: int1"], "regions": [{}, {"body": [)", 17) + repeated("]}]}", 17)),
       "regions nest deeper than 16"},
  });
}

TEST(Verifier, HoldsOpsToTheirTypeRules) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> examples{
      {"add 1.0 1.0", "does not take fp32"},
      {"add 1", "takes 2 operands, not 1"},
      {"div 1 1 wrap=1", "takes no \"wrap\""},
      {"a = tile int32 1 2; b = tile int32 1 2 3 4; add a b", "do not broadcast"},
      {"a = tile int32 1 2; b = expand_dims a axis=0; add a b", "do not broadcast"},
      {"a = broadcast 1 shape=[2048,1]; b = broadcast 1 shape=[1,1024]; add a b", "more than 1048576 elements"},
      {"a = tile int32 1 2; sum a axis=1", "has no axis 1"},
      {"a = tile int32 1 2; reshape a shape=[4]", "changes the number of elements"},
      {"a = broadcast 1 shape=[2,2]; permute a order=[0,0]", "each axis once"},
      {"arange start=2147483647 shape=[2]", "its range must lie in"},
      {"cast 1 to=fp8e5", "no such conversion"},
      {"cast 1.0 to=fp64 rounding=rtz", "no such conversion"},
      {"bitcast 1 to=fp16", "differ in width"},
      {"where 1 1 1", "not an int1"},
      {"p = buffer int32 0; store p 1.0", "not of the pointer's element type"},
      {"p = buffer int32 0; a = tile int32 1 2; store p a", "does not broadcast to the pointer's shape"},
      {"p = buffer int8 0; atomic_add p 1:int8", "does not take *int8"},
      {"p = buffer int32 0; atomic_add p 1 sem=weak", "must be one of"},
      {"for 0 1:int64 1 { i; }", "all int32 or all int64"},
      {"if 1:int1 {; yield 1; } {; yield 1.0; }", "yield different types"},
      {"c = buffer int32 0; last_arrival c {; }; not 1", "must be the kernel's last statement"},
      {"c = buffer int32 0; last_arrival c {; program_id axis=0; }", "must not ask for program_id"},
      {"c = buffer int32 0; x = not 1; last_arrival c {; not x; }", "not defined here"},
  };
  for (const auto& example : examples) {
    EXPECT_THAT(error_of([&] { sketch(example.first); }), HasSubstr(example.second)) << example.first;
  }
}

// Whatever the verifier accepts, the model and the printer must take; anything else is BadInput.
TEST(CaseFile, NoSwapOfWordsDoesHarm) {
  const std::string original = example();
  const std::vector<std::string_view> places = split(original, " \n\",:[]{}");
  std::vector<std::string_view> words = places;
  words.insert(words.end(), {"-1", "9223372036854775807", "-9223372036854775808", "1e999", "nan", "int1", "fp8e5"});
  for (const Op* op : all_ops()) words.push_back(op->name);
  std::mt19937 random(1);
  int accepted = 0;
  for (int n = 0; n < 4000; ++n) {
    const std::string_view place = places[random() % places.size()];
    std::string text = original;
    text.replace(static_cast<std::size_t>(place.data() - original.data()), place.size(),
                 words[random() % words.size()]);
    error_of([&] {
      const Case c = parse_case(text);
      ++accepted;
      EXPECT_EQ(kernel_source(parse_case(case_text(c))), kernel_source(c));
      expect_all(c);
    });
  }
  EXPECT_GT(accepted, 100);
}

TEST(CaseFile, ErrorsNameTheFile) {
  const std::filesystem::path path =
      std::filesystem::path(testing::TempDir()) / fmt::format("tridiff-{}.json", getpid());
  const auto error = [&] { return error_of([&] { load_case(path); }); };
  EXPECT_THAT(error(), HasSubstr("cannot read " + path.string()));
  save_case(parse_case(example()), path);
  EXPECT_EQ(case_text(load_case(path)), example());
  std::filesystem::resize_file(path, 100);
  EXPECT_THAT(error(), HasSubstr(path.string() + ": not complete"));
  std::filesystem::resize_file(path, kMaxCaseFileBytes + 1);
  EXPECT_THAT(error(), HasSubstr(path.string() + " is too large"));
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace tridiff

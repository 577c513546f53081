#include "fuzzers/guidance/guide.h"

#include <gmock/gmock.h>

#include "fuzzers/guidance/guide_protocol.h"
#include "kernel/printing/source.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

GuidedInput input(char name) { return {std::string(kInputSize, name), {name}}; }

// The first byte of each entry.
std::string entries_of(const Corpus& corpus) {
  std::string names;
  for (const Corpus::Entry& entry : corpus.entries(0, 100)) names += entry.bytes[0];
  return names;
}

class Guided : public testing::Test {
 protected:
  // Offers inputs that are named a, b, c, ..., and dates their files in that order.
  void fill(const std::vector<std::vector<std::string>>& features, std::size_t most = 10) const {
    Corpus corpus(folder(), "setup", most);
    for (std::size_t i = 0; i < features.size(); ++i) {
      const GuidedInput each = input(static_cast<char>('a' + i));
      corpus.offer(each, features[i]);
      std::error_code absent;
      fs::last_write_time(folder() / (each.kernel + ".input"),
                          fs::file_time_type::clock::now() - std::chrono::minutes(100 - i), absent);
    }
  }
  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder())) names.insert(entry.path().stem());
    return names;
  }
  fs::path folder() const { return scratch_.path() / "corpus"; }
  Guide guide(Corpus& corpus, const Installation& installation = Installation::of_this_executable()) const {
    return {settings_, corpus, installation, scratch_.path(), 1};
  }

  ScratchDir scratch_;
  GeneratorSettings settings_{.target = cuda_target(90), .input_sets = 1, .max_tile_bits = 8};
};

TEST(Choices, AChangedByteLeavesMostChoicesAlone) {
  // The first choice decides how many follow, which would shift the last ones in a stream of bytes.
  const auto last_choices = [](const std::vector<std::uint8_t>& bytes) {
    Choices choices(bytes);
    const std::uint64_t count = choices.below(50);
    for (std::uint64_t n = 0; n < count; ++n) choices.bits();
    std::vector<std::uint64_t> last(20);
    for (std::uint64_t& choice : last) choice = choices.bits();
    return std::pair(count, last);
  };
  const std::vector<std::uint8_t> bytes(kInputSize, 7);
  const auto [count, last] = last_choices(bytes);
  EXPECT_EQ(std::set(last.begin(), last.end()).size(), last.size());
  int other_counts = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::vector<std::uint8_t> mutant = bytes;
    ++mutant[i];
    const auto [new_count, new_last] = last_choices(mutant);
    other_counts += new_count != count ? 1 : 0;
    EXPECT_GE(std::ranges::count_if(new_last, [&](auto choice) { return std::ranges::count(last, choice) != 0; }), 16);
  }
  EXPECT_GT(other_counts, 0);
  EXPECT_EQ(last_choices(std::vector<std::uint8_t>(kInputSize)), std::pair(0UL, std::vector<std::uint64_t>(20)));
}

TEST_F(Guided, TheCorpusKeepsWhatIsNewUntilLaterInputsHaveItAll) {
  fill({{"x"}, {"x"}, {"y"}, {"x", "z"}, {}});
  EXPECT_THAT(files(), ElementsAre("a", "c", "d"));
  Corpus corpus(folder(), "setup");
  EXPECT_EQ(entries_of(corpus), "cd");
  EXPECT_THAT(files(), ElementsAre("c", "d"));
  EXPECT_FALSE(corpus.claim("d"));
  EXPECT_FALSE(corpus.take_stale());
}

TEST_F(Guided, AFullCorpusDropsItsOldestInput) {
  fill({{"x"}, {"y"}, {"z"}}, 2);
  EXPECT_THAT(files(), ElementsAre("b", "c"));
}

TEST_F(Guided, InputsOfAnotherSetupStayUntilTheyAreTriedAgain) {
  fill({{"x"}, {"y"}, {"z"}});
  Corpus corpus(folder(), "another");
  EXPECT_EQ(entries_of(corpus), "");
  for (int n = 0; n < 2; ++n) {
    const GuidedInput stale = corpus.take_stale().value();
    corpus.offer(stale, {"x"});
    corpus.retire(stale);
  }
  EXPECT_THAT(files(), ElementsAre("a", "c"));
  EXPECT_EQ(entries_of(Corpus(folder(), "another")), "c");
}

TEST_F(Guided, ADamagedInputIsNamedAndOtherFilesAreLeftAlone) {
  fill({{"x"}});
  write_file(folder() / "notes.txt", "mine");
  EXPECT_EQ(Corpus(folder(), "setup", 0).files(), 0);
  write_file(folder() / "bad.input", R"({"format": "tridiff-input", "version": 1, "bytes": "00"})");
  EXPECT_THAT([&] { Corpus(folder(), "setup").files(); }, ThrowsMessage<BadInput>(HasSubstr("bad.input")));
  EXPECT_THAT(files(), ElementsAre("bad", "notes"));
}

TEST_F(Guided, TheSetupFollowsTheToolchainAndTheTarget) {
  Toolchain toolchain{{}, "python"};
  std::set<std::string> setups{corpus_setup(settings_, toolchain), corpus_setup(settings_, toolchain)};
  toolchain.fingerprint = "newer";
  setups.insert(corpus_setup(settings_, toolchain));
  settings_.target.avoid.push_back({{"op:div"}});
  setups.insert(corpus_setup(settings_, toolchain));
  EXPECT_EQ(setups.size(), 3);
}

TEST_F(Guided, LibFuzzerBreedsNewKernelsFromWhatAnotherGuideFound) {
  Corpus corpus(folder(), "setup");
  Guide finder = guide(corpus);
  // A short kernel has few choices to change but those of its launch.
  Case parent = finder.next(0);
  for (std::uint64_t index = 1; parent.program.values.size() < 100; ++index) {
    finder.learn({});
    parent = finder.next(index);
  }
  finder.learn({"rare"});

  Guide breeder = guide(corpus);
  std::set<std::string> kernels{annotated_source(parent)};
  std::map<bool, int> alike;  // by whether they are mutants
  for (std::uint64_t index = 100; index < 200; ++index) {
    const Case c = breeder.next(index);
    breeder.learn({});
    const bool is_mutant = c.note.find("mutated") != std::string::npos;
    EXPECT_TRUE(kernels.insert(annotated_source(c)).second || !is_mutant);
    alike[is_mutant] += c.grid == parent.grid && c.options == parent.options ? 1 : 0;
  }
  EXPECT_GT(alike[true], alike[false] + 10);
}

TEST_F(Guided, AMutantFollowsEachOtherInputThatBringsNothingNew) {
  Corpus corpus(folder(), "setup");
  Guide only = guide(corpus);
  std::string origins;
  for (const std::string feature : {"x", "y", "x", "x", "x", "z", "w"}) {
    origins += only.next(origins.size()).note.find("mutated") != std::string::npos ? 'm' : 'f';
    only.learn({feature});
  }
  EXPECT_EQ(origins, "fffmfmf");
}

TEST_F(Guided, ALibFuzzerThatNeverWorksIsAnError) {
  Corpus corpus(folder(), "setup");
  const Installation broken{scratch_.path()};
  EXPECT_THAT([&] { guide(corpus, broken); }, ThrowsMessage<CannotTest>(HasSubstr("tridiff-guide is missing")));
  fs::create_directory(broken.prefix / "bin");
  fs::create_symlink("/bin/false", broken.prefix / "bin" / "tridiff-guide");
  corpus.offer(input('a'), {"x"});
  Guide failing = guide(corpus, broken);
  const auto go_on = [&] {
    for (std::uint64_t index = 0; index < 10; ++index) {
      EXPECT_THAT(failing.next(index).note, HasSubstr("fresh"));
      failing.learn({});
    }
  };
  EXPECT_THAT(go_on, ThrowsMessage<CannotTest>(HasSubstr("exit status 1")));
}

}  // namespace
}  // namespace tridiff

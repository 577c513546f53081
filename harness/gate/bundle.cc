#include "harness/gate/bundle.h"

#include <zstd.h>

#include <algorithm>
#include <fstream>

#include "kernel/case_file/case_file.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

constexpr std::string_view kMagic = "tridiff-bundle ";
constexpr std::string_view kProbe = "probe";
constexpr std::size_t kMaxBundleBytes = std::size_t{16} << 30;
constexpr std::size_t kMaxEntryBytes = std::size_t{1} << 30;
constexpr int kCompressionLevel = 9;
constexpr std::array<std::pair<Status, std::string_view>, 4> kStatuses{{{Status::Compiled, "compiled"},
                                                                        {Status::CompileCrash, "crash"},
                                                                        {Status::CompileHang, "hang"},
                                                                        {Status::Skipped, "skipped"}}};

std::string pack(const Json& json) {
  const std::vector<std::uint8_t> bytes = Json::to_cbor(json);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  // Input sets repeat each other's long runs, which the usual search does not find among so many short matches.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  const std::size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw CannotTest("cannot compress: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

Json unpack(std::string_view frame) {
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxEntryBytes) throw BadInput("an entry has no size, or is too large");
  std::vector<std::uint8_t> bytes(size);
  if (ZSTD_decompress(bytes.data(), size, frame.data(), frame.size()) != size)
    throw BadInput("an entry does not decompress");
  return Json::from_cbor(bytes);
}

Json compilation_json(const Compilation& compilation) {
  const Outcome& outcome = compilation.outcome;
  Json json{{"status", std::ranges::find(kStatuses, outcome.status, &decltype(kStatuses)::value_type::first)->second},
            {"log", outcome.log}};
  if (!outcome.code) return json;
  json.update({{"launch", Json::parse(compilation.launch)},
               {"cubin", Json::binary({compilation.cubin.begin(), compilation.cubin.end()})},
               {"ptx", compilation.ptx},
               {"registers", outcome.code->registers},
               {"features", outcome.features},
               {"digest", outcome.code->digest},
               {"seconds", outcome.code->seconds},
               {"shared", outcome.code->shared},
               {"spilled", outcome.code->spilled}});
  return json;
}

Compilation parse_compilation(const Json& json) {
  const std::string name = json.at("status");
  const auto* const status = std::ranges::find(kStatuses, name, &decltype(kStatuses)::value_type::second);
  if (status == kStatuses.end()) throw BadInput("unknown status '{:.40}'", name);
  if (status->first == Status::Skipped) return {Outcome::skipped({Skip::Reason::Resources, "registers or memory"})};
  if (status->first != Status::Compiled) return {{status->first, json.at("log")}};
  const Json::binary_t& cubin = json.at("cubin").get_binary();
  return {{.status = Status::Compiled,
           .features = json.at("features"),
           .code = Code{json.at("digest"), json.at("seconds"), json.at("shared"), json.at("spilled"),
                        json.value("registers", 0)}},
          json_text(json.at("launch")),
          {cubin.begin(), cubin.end()},
          json.value("ptx", "")};
}

Json toolchain_json(const Toolchain& toolchain) {
  return {{"python", toolchain.python},           {"python_version", toolchain.python_version},
          {"triton", toolchain.triton_version},   {"numpy", toolchain.numpy_version},
          {"fingerprint", toolchain.fingerprint}, {"files", toolchain.files},
          {"environment", toolchain.environment}, {"missing", toolchain.missing}};
}

Toolchain parse_toolchain(const Json& json) {
  return {.installation = {},
          .python = json.at("python"),
          .python_version = json.at("python_version"),
          .triton_version = json.at("triton"),
          .numpy_version = json.at("numpy"),
          .fingerprint = json.at("fingerprint"),
          .files = json.at("files"),
          .environment = json.at("environment"),
          .missing = json.at("missing")};
}

// The checksum holds, so what is wrong here was written so.
template <typename Read>
auto reading(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const std::exception& error) {
    throw BadInput("the bundle {} holds what this tridiff cannot read; a later one may have made it: {:.300}", path,
                   error.what());
  }
}

}  // namespace

void BundleWriter::add(const Work& work, const std::vector<BundledKernel>& kernels, bool is_probe) {
  Json entry{{"name", work.name}, {"hangs", work.hangs}, {"case", case_text(work.c)}, {"kernels", Json::array()}};
  for (const BundledKernel& kernel : kernels) {
    Json attempts = Json::array();
    std::ranges::transform(kernel.attempts, std::back_inserter(attempts), compilation_json);
    entry["kernels"].push_back({{"side", kernel.side}, {"key", kernel.key}, {"attempts", std::move(attempts)}});
  }
  const std::string frame = pack(entry);
  const std::scoped_lock lock(mutex_);
  roles_.emplace_back(is_probe ? kProbe : name_of(work.suite));
  frames_ += frame;
}

void BundleWriter::write(const std::filesystem::path& path, const std::vector<Toolchain>& toolchains, int capability,
                         const Agenda& agenda) const {
  Json manifest{{"capability", capability},
                {"toolchains", Json::array()},
                {"seed", agenda.seed},
                {"suites", Json::object()},
                {"entries", roles_}};
  std::ranges::transform(toolchains, std::back_inserter(manifest["toolchains"]), toolchain_json);
  for (const auto& [suite, size] : agenda.suites) manifest["suites"][name_of(suite)] = size ? Json(*size) : Json();
  const std::string body = pack(manifest) + frames_;
  write_output(path, fmt::format("{}{} {}\n", kMagic, kBundleFormat, stable_hash(body)) + body);
}

class Bundle::Shelf final : public Compiler {
 public:
  Shelf(Bundle& bundle, std::size_t side) : bundle_(bundle), side_(side) {}
  Compilation compile(const Job& job) override { return bundle_.find(side_, job); }

 private:
  Bundle& bundle_;
  std::size_t side_;
};

class Bundle::Reader final : public Agenda {
 public:
  explicit Reader(Bundle& bundle) : bundle_(bundle) {
    seed = bundle.seed_;
    suites = bundle.suites_;
  }

  std::optional<Work> next() override {
    for (std::size_t entry = next_++; entry < bundle_.roles_.size(); entry = next_++) {
      if (bundle_.roles_[entry] != kProbe) return bundle_.load(entry);
    }
    return {};
  }

 private:
  Bundle& bundle_;
  std::atomic<std::size_t> next_ = 0;
};

bool Bundle::is_one(const std::filesystem::path& path) {
  std::string start(kMagic.size(), '\0');
  if (std::filesystem::is_regular_file(path))
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kMagic || (path.extension() == ".bundle" && !std::filesystem::is_directory(path));
}

Bundle::Bundle(const std::filesystem::path& path) : path_(path), bytes_(read_file(path, kMaxBundleBytes)) {
  std::string_view rest = bytes_;
  const std::string_view line = rest.substr(0, std::min<std::size_t>(rest.find('\n'), 100));
  const std::vector<std::string_view> words = split(line, " ");
  if (!line.starts_with(kMagic) || words.size() < 2)
    throw BadInput("{} is not a bundle, or its start is damaged; 'tridiff bundle' makes one", path_);
  if (words[1] != std::to_string(kBundleFormat)) {
    throw BadInput("the bundle {} has the format version {:.10}, and this tridiff reads {}; upgrade tridiff", path_,
                   words[1], kBundleFormat);
  }
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  if (words.size() != 3 || words[2] != stable_hash(rest))
    throw BadInput("the bundle {} is damaged or cut short: its checksum does not match; copy it again", path_);
  reading(path_, [&] {
    while (!rest.empty()) {
      const std::size_t size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
      if (ZSTD_isError(size) != 0) throw BadInput("{}", ZSTD_getErrorName(size));
      frames_.push_back(rest.substr(0, size));
      rest.remove_prefix(size);
    }
    read_manifest();
  });
  // Known issues are probed before any work is handed out.
  for (std::size_t entry = 0; entry < roles_.size(); ++entry) {
    if (roles_[entry] == kProbe || roles_[entry] == name_of(Suite::Known)) load(entry);
  }
}

void Bundle::read_manifest() {
  const Json manifest = unpack(frames_.at(0));
  frames_.erase(frames_.begin());
  capability_ = manifest.at("capability");
  seed_ = manifest.at("seed");
  manifest.at("entries").get_to(roles_);
  std::ranges::transform(manifest.at("toolchains"), std::back_inserter(toolchains_), parse_toolchain);
  for (const auto& [name, size] : manifest.at("suites").items())
    suites_[parse_suite(name)] = size.is_null() ? std::ranges::count(roles_, name) : size.get<std::int64_t>();
  if (roles_.empty() || roles_.size() != frames_.size() || toolchains_.empty() || toolchains_.size() > 2)
    throw BadInput("its manifest does not fit its entries");
}

Work Bundle::load(std::size_t entry) {
  return reading(path_, [&] {
    const Json json = unpack(frames_[entry]);
    Work work{roles_[entry] == kProbe ? Suite::Known : parse_suite(roles_[entry]), json.at("name"),
              parse_case(as_text(json.at("case"), "a case")), json.at("hangs")};
    // This key is never stored, so that it does not matter how the tridiff that made it printed kernels.
    const std::string own = compile_key({work.c, {}});
    const std::scoped_lock lock(mutex_);
    for (std::size_t k = 0; k < json.at("kernels").size(); ++k) {
      const Json& kernel = json["kernels"][k];
      const std::string key = kernel.at("key");
      places_.try_emplace({kernel.at("side"), key.empty() ? own : key}, Place{entry, k});
    }
    return work;
  });
}

Compilation Bundle::find(std::size_t side, const Job& job) {
  const std::string key = compile_key(job);
  std::unique_lock lock(mutex_);
  const auto found = places_.find({side, key});
  if (found == places_.end()) return {Outcome::skipped({Skip::Reason::NotInBundle})};
  const Place place = found->second;
  ++found->second.taken;
  lock.unlock();
  return reading(path_, [&] {
    const Json entry = unpack(frames_[place.entry]);
    const Json& attempts = entry.at("kernels").at(place.kernel).at("attempts");
    return parse_compilation(attempts.at(place.taken % std::max<std::size_t>(attempts.size(), 1)));
  });
}

std::unique_ptr<Testbed> Bundle::testbed(std::size_t side, TestbedSettings settings) {
  const auto require = [this](int capability, std::string_view whose) {
    if (capability == capability_) return;
    throw BadInput("the bundle {} is compiled for sm_{}, and {} is sm_{}; make it again with --arch sm_{}", path_,
                   capability_, whose, capability, capability);
  };
  if (!settings.checked().arch.empty()) require(parse_arch(settings.arch), "--arch");
  settings.arch = fmt::format("sm_{}", capability_);
  const auto compiler = [this, side, require](int capability) {
    require(capability, "this GPU");
    return std::make_unique<Shelf>(*this, side);
  };
  Toolchain toolchain = toolchains_.at(side);
  toolchain.installation = settings.installation;
  const Precompiled precompiled{compiler, load(0).c};
  return std::make_unique<Testbed>(settings, std::move(toolchain), &precompiled);
}

std::unique_ptr<Agenda> Bundle::agenda() { return std::make_unique<Reader>(*this); }

}  // namespace tridiff

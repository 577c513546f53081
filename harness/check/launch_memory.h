// A script's tensors as the model's ops see them. It looks for no races, which the simulator sees as they really are.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "harness/check/paged_memory.h"
#include "kernel/model/memory.h"

namespace tridiff {

struct Write {
  enum class Kind : std::uint8_t { Store, Update, Term };  // the last two are atomic, as in Memory

  Bits address;
  Allowed value;
  Bits initial;  // what an atomic found before the launch
  std::uint32_t program;
  std::uint32_t turn;  // counts the statements of its program that write
  int line;
  std::uint16_t param;
  DType type;
  Kind kind;
  AtomicKind update;
  bool is_in_place;  // its program has read there before
};

// An element that is loaded, and that the output had better not depend on.
struct OddRead {
  enum class Kind : std::uint8_t {
    Outside,    // of the tensor, though not of its allocation
    Unwritten,  // since torch.empty
    Nan,
  };
  static constexpr std::size_t kKinds = 3;

  Kind kind = Kind::Outside;
  Bits address = 0;
  std::size_t param = 0;
  DType type = DType::I8;
  int line = 0;
};

// One of two values that such elements get in place of their own.
struct Substitute {
  OddRead::Kind kind;
  bool is_second;
  std::optional<std::size_t> only_param = {};
};

// An access that no tensor has room for.
struct OutOfBounds : ProvenUndefined {
  using ProvenUndefined::ProvenUndefined;
  bool is_harmful = false;  // it may fault, or overwrite another allocation
};

// The programs cannot be run apart from one another.
struct OrderMatters {};

class LaunchMemory final : public Memory {
 public:
  // With `in_order`, it serves one program after another, and an atomic takes place at once. Otherwise it serves one
  // program, and lists the atomics.
  LaunchMemory(const ScriptLaunch& launch, PagedMemory& before, bool in_order, std::optional<Substitute> substitute)
      : launch_(launch), before_(before), in_order_(in_order), substitute_(substitute) {}

  void enter_program(std::int64_t program);
  // What has been accessed since the last call was accessed at this line.
  void end_statement(int line);

  DType type_of(std::size_t buffer) const override;
  Allowed load(Address address) override;
  void store(Address address, const Allowed& value) override;
  void load_all(const Addresses& from, Tile& tile) override;
  void store_all(const Addresses& to, const Tile& tile) override;
  Allowed update(Address address, const AtomicUpdate& update, Exclusion exclusion) override;
  Allowed accumulate(Address address, const Allowed& term, Exclusion exclusion) override;
  void use_as_flag(Address /*address*/, Bits /*last*/) override {}
  void barrier() override {}
  void describe(std::size_t /*buffer*/) override {}
  void synchronize() override {}

  // Of each allocation that was accessed, by its address: the first and the last address that were.
  std::map<Bits, std::pair<Bits, Bits>> touched() const;
  // Likewise for those that were read.
  std::map<Bits, std::pair<Bits, Bits>> read() const;

  // With `in_order`: an atomic may have met another access, so that its result depends on the order.
  bool has_contested_atomic() const;

  std::vector<Write> writes;       // in their order
  std::vector<OddRead> odd_reads;  // the first of each kind in each tensor
  bool has_read_written = false;   // some element that is not Unwritten
  bool has_read_own_write = false;
  bool has_read_others_write = false;  // with a plain load, and only with `in_order`

 private:
  struct Range {
    Bits first = UINT64_MAX;
    Bits last = 0;

    void add(Bits address) { *this = {std::min(first, address), std::max(last, address)}; }
    bool has(Bits address) const { return first <= address && address <= last; }
  };
  struct Use {
    Range read;
    Range written;
    int written_size = 0;  // of its elements
    bool has_atomic = false;
    bool has_plain_access = false;
  };
  // Where a pointer points. All but the address stay the same while a buffer is accessed within one page.
  struct Target {
    std::size_t buffer = SIZE_MAX;
    std::size_t param = 0;
    DType type = DType::I8;
    Bits size = 0;
    const Extent* extent = nullptr;
    const Allocation* allocation = nullptr;  // null for the shared memory of Gluon
    Use* use = nullptr;
    Bits address = 0;
    bool is_outside = false;
    Bits page = 1;
    const char* page_bytes = nullptr;
  };

  void aim(Address address, bool writes_there);
  void aim_elsewhere(Address address, bool writes_there);
  Bits initial();
  const Write* last_write();
  void record(Write::Kind kind, const Allowed& value, AtomicKind update = {});
  // These two access the target.
  Allowed current();
  void overwrite(const Allowed& value);
  Allowed load_for_atomic(Address address);

  const ScriptLaunch& launch_;
  PagedMemory& before_;
  bool in_order_;
  std::optional<Substitute> substitute_;
  Target target_;
  std::unordered_map<const Allocation*, Use> uses_;
  std::unordered_map<Bits, std::size_t> latest_;  // by address, of the first `indexed_` writes
  std::size_t indexed_ = 0;
  std::size_t stamped_ = 0;
  std::unordered_map<Bits, Allowed> own_;  // by pointer: the program's shared memory
  std::uint32_t program_ = 0;
  std::uint32_t turn_ = 0;
  int idle_atomics_ = 0;
  std::unordered_set<Bits> atomic_addresses_;
  bool has_two_atomics_ = false;  // at one address
};

}  // namespace tridiff

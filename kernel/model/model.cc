#include "kernel/model/model.h"

#include "kernel/model/checked_memory.h"
#include "kernel/model/memo.h"
#include "kernel/program/own_source.h"
#include "support/error.h"

namespace tridiff {
namespace {

// Only the guard bands are judged.
Expectation anything(const Case& c) {
  Expectation expectation;
  for (const Buffer& buffer : c.buffers) {
    const auto size = static_cast<std::size_t>(buffer.size);
    Expectation::Contents contents{Tile(size), std::vector<bool>(size, true), 0, buffer.size - 1};
    for (std::size_t i = 0; i < size; ++i) contents.allowed.set(i, {Allowed::any()});
    expectation.buffers.push_back(std::move(contents));
  }
  return expectation;
}

Expectation run_model(const Case& c, std::size_t set, const Accuracy& accuracy, Memo* memo, const Observer& observer) {
  if (is_unjudged(c)) return c.source->reference ? *c.source->reference : anything(c);
  CheckedMemory memory(c, set);
  Launch launch{.grid = c.grid, .options = c.options, .memory = &memory, .accuracy = &accuracy};
  launch.observer = observer;
  launch.memo = memo;
  std::vector<TileRef> arguments;
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    Tile tile(1);
    tile.set(0, {type.pointer ? Allowed::exact(Address{c.bindings[i].buffer, c.bindings[i].offset}.pointer())
                              : Allowed::computed(type.dtype, c.inputs[set].scalars[i])});
    arguments.push_back(std::make_shared<const Tile>(std::move(tile)));
  }
  for (std::int64_t n = 0; n < c.programs(); ++n) {
    memory.enter_program(n);
    Frame(c.program, launch, program_id(c.grid, n)).run(c.program.kernel, arguments);
  }
  Expectation expectation = memory.finish();
  expectation.traps = std::move(launch.traps);
  return expectation;
}

}  // namespace

Expectation expect(const Case& c, std::size_t set, const Observer& observer) {
  Memo memo;
  return expect(c, set, &memo, observer);
}

Expectation expect(const Case& c, std::size_t set, Memo* memo, const Observer& observer) {
  return run_model(c, set, device_accuracy(c.options), memo, observer);
}

Expectation expect(const Case& c, std::size_t set, const Accuracy& accuracy) {
  Memo memo;
  return run_model(c, set, accuracy, &memo, {});
}

std::vector<Expectation> expect_all(const Case& c) {
  std::vector<Expectation> expectations;
  Memo memo;
  for (std::size_t set = 0; set < c.inputs.size(); ++set) {
    try {
      expectations.push_back(expect(c, set, &memo));
    } catch (const UndefinedBehaviour& error) {
      const std::string place = c.source ? describe_line(*c.source, error.line) : "";
      throw UndefinedBehaviour("input set {} has undefined behaviour{}: {}", set, place.empty() ? "" : " at " + place,
                               error.what());
    }
  }
  return expectations;
}

Bits initial_bits(const Case& c, std::size_t set, Address address) {
  const std::vector<Bits>& data = c.inputs[set].buffers[address.buffer];
  if (!data.empty()) return data[static_cast<std::size_t>(address.index)];
  return (~Bits{0} / 0xFF * kMarker) >> (64 - 8 * size_of(c.buffers[address.buffer].dtype));
}

}  // namespace tridiff

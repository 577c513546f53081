#include "kernel/ttir/events.h"

#include "support/text.h"

namespace tridiff::ttir {
namespace {

constexpr Op kEvent{
    .name = "event",
    .attrs = "kind unit number",
    .infer = [](const TypeQuery&) { return Types(); },
    .run = [](Frame&, const Statement&) {},
    .has_effect = true,
};

}  // namespace

Statement statement_of(const Event& event, std::vector<ValueId> operands) {
  return {&kEvent,
          std::move(operands),
          {{"kind", static_cast<std::int64_t>(event.kind)},
           {"unit", static_cast<std::int64_t>(event.unit)},
           {"number", event.number}}};
}

std::optional<Event> event_of(const Statement& statement) {
  if (statement.op != &kEvent) return {};
  const Attrs& attrs = statement.attrs;
  return Event{static_cast<Event::Kind>(attrs.number("kind")), static_cast<AsyncUnit>(attrs.number("unit")),
               attrs.number("number")};
}

constexpr Op kInlinePtx{
    .name = "inline_ptx",
    .attrs = "text constraints pack results",
    .infer =
        [](const TypeQuery& s) {
          s.expect(1, 64);
          s.within("pack", 1, 64);
          Types results;
          for (const std::string_view name : split(s.attrs.text("results"), " "))
            results.push_back({parse_dtype(name), s.operands[0].shape});
          for (const Type& operand : s.operands)
            require(!operand.pointer && operand.shape == s.operands[0].shape, "it takes pointers, or several shapes");
          return results;
        },
    .run = [](Frame&, const Statement&) { throw BadInput("the model does not run PTX"); },
};

}  // namespace tridiff::ttir

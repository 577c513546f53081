#include "harness/reduce/module_reducer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernel/ttir/syntax.h"
#include "support/text.h"

namespace tridiff {
namespace {

// An op, and where it lies in the text.
struct Site {
  const ttir::Operation* op;
  std::size_t start;      // of its first line
  std::size_t end;        // after its last
  std::size_t scope_end;  // of the region in which its results are visible
};

class Text {
 public:
  explicit Text(std::string text) : text_(std::move(text)), module_(ttir::read_module(text_)) {
    for (const ttir::Operation& function : module_.functions) add(function, text_.size(), false);
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  const std::string& text() const { return text_; }
  // An op comes after those in its regions. Terminators are left out.
  const std::vector<Site>& sites() const { return sites_; }

  // Without the op, in the order in which they are worth trying.
  std::vector<std::string> simpler(const Site& site) const {
    const ttir::Operation& op = *site.op;
    const std::string before = text_.substr(0, site.start);
    if (op.result.empty() || find_use(site, op.result, site.end) == std::string::npos)
      return {before + text_.substr(site.end)};
    if (op.result_types.size() != 1 || op.name == "arith.constant") return {};
    std::vector<std::string> texts;
    const std::string_view type = op.result_types[0];
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      if (op.operand_types[i] == type) texts.push_back(before + renamed(site, op.operands[i]));
    }
    if (type.find('!') != std::string_view::npos) return texts;
    const std::string_view one = is_float(ttir::read_type(type).dtype) ? "1.0" : "1";
    const std::string value = type.starts_with("tensor") ? fmt::format("dense<{}>", one) : std::string(one);
    texts.push_back(fmt::format("{0}{1} = \"arith.constant\"() <{{value = {2} : {3}}}> : () -> {3}\n{4}", before,
                                op.result, value, type, text_.substr(site.end)));
    return texts;
  }

 private:
  std::size_t offset_of(std::string_view part) const { return static_cast<std::size_t>(part.data() - text_.data()); }

  void add(const ttir::Operation& op, std::size_t scope_end, bool is_terminator) {
    const std::size_t start = text_.rfind('\n', offset_of(op.name)) + 1;
    // Its last line is the first that is indented as it is, and has its type.
    const std::string closing = "\n" + text_.substr(start, text_.find_first_not_of(' ', start) - start) + "})";
    const std::size_t last = op.regions.empty() ? start : text_.find(closing, start) + 1;
    const std::size_t end = std::min(text_.find('\n', last), text_.size() - 1) + 1;
    for (std::size_t i = 0; i < op.regions.size(); ++i) {
      const bool is_followed =
          i + 1 < op.regions.size() && !op.regions[i + 1].empty() && !op.regions[i + 1][0].operations.empty();
      const std::size_t region_end =
          is_followed ? text_.rfind('\n', offset_of(op.regions[i + 1][0].operations[0].name)) : last;
      for (const ttir::Block& block : op.regions[i]) {
        for (const ttir::Operation& inner : block.operations)
          add(inner, region_end, &inner == &block.operations.back());
      }
    }
    if (!is_terminator) sites_.push_back({&op, start, end, scope_end});
  }

  std::size_t find_use(const Site& site, std::string_view name, std::size_t from) const {
    for (; (from = text_.find(name, from)) < site.scope_end; from += name.size()) {
      if (std::isalnum(static_cast<unsigned char>(text_[from + name.size()])) == 0) return from;
    }
    return std::string::npos;
  }

  // The text after the op, with another value in the place of its result.
  std::string renamed(const Site& site, std::string_view value) const {
    std::string rest;
    std::size_t copied = site.end;
    for (std::size_t use = 0; (use = find_use(site, site.op->result, copied)) != std::string::npos;
         copied = use + site.op->result.size())
      rest += text_.substr(copied, use - copied) + std::string(value);
    return rest + text_.substr(copied);
  }

  std::string text_;
  ttir::Module module_;
  std::vector<Site> sites_;
};

}  // namespace

std::string reduce_module(const std::string& generic, const std::function<bool(const std::string&)>& fails,
                          const std::function<bool()>& stop) {
  std::optional<Text> best(std::in_place, generic);
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    // From the end, so that an op is tried after its users have gone.
    for (std::size_t i = best->sites().size(); i-- > 0 && !stop();) {
      const std::vector<std::string> texts = best->simpler(best->sites()[i]);
      const auto found = std::ranges::find_if(texts, fails);
      if (found == texts.end()) continue;
      const std::size_t count = best->sites().size();
      best.emplace(*found);
      // The ops within it have gone too.
      i -= std::min(i, std::max<std::size_t>(count - best->sites().size(), 1) - 1);
      has_shrunk = true;
    }
  }
  return best->text();
}

int count_ops(std::string_view generic) {
  const Text text{std::string(generic)};
  return static_cast<int>(
      std::ranges::count_if(text.sites(), [](const Site& site) { return site.op->name != "tt.func"; }));
}

}  // namespace tridiff

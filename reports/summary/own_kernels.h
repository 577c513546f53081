// The rows of a gate's verdict about the user's own kernels, for every form of it that people read.
#pragma once

#include "reports/formats/template.h"
#include "reports/store/campaign.h"

namespace tridiff {

struct OwnTable {
  struct Row {
    const OwnLaunch* launch;
    std::vector<std::string> cells;
  };

  std::string caption;                // "12 launches of 3 kernels."
  std::vector<std::string> headings;  // a column that says nothing is left out
  std::vector<Row> rows;              // the worst first
  std::int64_t left_out = 0;
};

// With more launches than `most`, the kernels take turns.
OwnTable own_table(const GateRecord& gate, std::size_t most);

// These two are empty without launches.
std::string own_table_text(const GateRecord& gate);
std::string own_table_markdown(const GateRecord& gate);

// For templates/own_kernels.html, with the plot of the timings. Null without launches.
Values own_table_values(const GateRecord& gate);

// A sentence for each known issue that the kernels are exposed to. Those that the baseline lacks come first.
std::vector<std::string> exposure_lines(const GateRecord& gate);

}  // namespace tridiff

// Makes a module of Triton's IR smaller while it still fails. It works on the generic text, so it knows no op.
#pragma once

#include <functional>
#include <string>

namespace tridiff {

// `generic` is as MLIR prints it, with one op to a line. `fails` must refuse text that is not valid IR.
std::string reduce_module(const std::string& generic, const std::function<bool(const std::string&)>& fails,
                          const std::function<bool()>& stop);

// Of such text, without the module and its functions.
int count_ops(std::string_view generic);

}  // namespace tridiff

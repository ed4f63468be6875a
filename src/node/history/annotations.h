#pragma once

#include "node/rollout_store.h"

// A sandbox's annotations. Each call blocks, and belongs on the store's thread.
namespace dsec::node {

Result<> check_annotation(const std::string& name, const std::string& value);
Result<> store_annotation(RolloutStore& store, const std::string& sandbox, const std::string& name,
                          const std::string& value);
Result<StringMap> load_annotations(RolloutStore& store, const std::string& sandbox);
Result<> erase_annotations(RolloutStore& store, const std::string& sandbox);

}  // namespace dsec::node

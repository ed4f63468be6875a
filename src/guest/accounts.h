#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::guest {

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home = "/";
};

// Resolves Docker's USER[:GROUP], each a name or a number, in the text of passwd and group files.
Result<Account> find_account(std::string_view user, std::string_view passwd,
                             std::string_view group);

// The same in the sandbox's own files. The image's name service would mean running its code.
Result<Account> find_account(std::string_view user);

}  // namespace dsec::guest

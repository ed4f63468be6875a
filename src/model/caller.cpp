#include "model/caller.h"

#include "base/text.h"
#include "model/fields.h"

namespace dsec {

Result<> Caller::check(Right right, std::string_view what) const {
  if (has(right)) return {};
  return permission_denied(concat(what, " needs the right '", name_of(right), "' in the project ",
                                  quote(project), ", which this token lacks"));
}

Result<> Caller::check_is_operator(std::string_view what) const {
  return is_operator ? Result<>() : permission_denied(concat(what, " needs the admin token"));
}

}  // namespace dsec

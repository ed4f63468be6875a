#include "meta/store.h"

namespace dsec::meta {

Result<> Store::apply(std::span<const Edit> edits) {
  for (const Edit& edit : edits) {
    DSEC_TRY(edit.value ? put(edit.key, *edit.value) : erase(edit.key));
  }
  return {};
}

}  // namespace dsec::meta

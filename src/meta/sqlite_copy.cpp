#include "meta/sqlite_copy.h"

#include "base/text.h"
#include "meta/database.h"

namespace dsec::meta {

Result<> copy_sqlite(const std::string& from, const std::string& to) {
  auto copy = [&]() -> Result<> {
    DSEC_ASSIGN(Database source, Database::open(from));
    DSEC_ASSIGN(Database target, Database::open(to));
    // A copy that fails is thrown away.
    DSEC_TRY(target.execute("PRAGMA journal_mode = OFF"));
    DSEC_TRY(target.execute("PRAGMA synchronous = OFF"));
    return source.copy_to(target);
  };
  const Result<> copied = copy();
  return copied ? copied : with_context(copied.error(), "cannot copy " + quote(from));
}

}  // namespace dsec::meta

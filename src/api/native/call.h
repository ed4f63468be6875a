#pragma once

#include <string>
#include <vector>

#include "api/native/api.h"
#include "api/native/query.h"
#include "base/log_record.h"
#include "http/exchange.h"
#include "json/json.h"

namespace dsec::api {

inline constexpr size_t max_json_body_bytes = 96 * MiB;

// Larger JSON would hold up the other connections of a loop for more than a millisecond or two.
inline constexpr size_t max_json_bytes_on_loop = 256 * KiB;

// Roughly how long `value` is as JSON, at far less than the cost of finding out.
template <class T>
size_t estimate_json_size(const T& value) {
  constexpr size_t name_and_punctuation = 20;
  size_t size = name_and_punctuation;
  if constexpr (std::is_same_v<T, std::string>) {
    size += value.size();
  } else if constexpr (std::is_same_v<T, Bytes>) {
    size += value.data.size();
  } else if constexpr (is_instance<T, std::optional>) {
    if (value) size = estimate_json_size(*value);
  } else if constexpr (is_instance<T, std::vector>) {
    for (const auto& item : value) size += estimate_json_size(item);
  } else if constexpr (is_instance<T, std::map>) {
    for (const auto& [name, item] : value) size += name.size() + estimate_json_size(item);
  } else if constexpr (std::is_class_v<T>) {
    T::fields(value, [&](auto /*name*/, const auto& field) { size += estimate_json_size(field); });
  }
  return size;
}

// Unless a reply has begun. Logs a fault of this server, with the `context`.
Task<> reply_with_error(http::Exchange& exchange, const Error& error,
                        std::span<const LogField> context = {});

// One request that has been matched to a route.
struct Call {
  const Services& services;
  http::Exchange& exchange;
  Caller caller;
  std::vector<std::string> arguments;  // the path's {placeholders}, in order
  Query query;
  std::unique_ptr<Budget::Share> body_share;  // for a large body, and what is made from it
  bool has_share_elsewhere = false;

  const std::string& sandbox() const { return arguments.at(0); }
  const std::string& process() const { return arguments.at(1); }

  template <class T>
  Task<Result<T>> read_json(json::Unknown unknown = json::Unknown::refuse) {
    DSEC_CO_ASSIGN(const std::string text, co_await read_json_text());
    co_return co_await parse_json<T>(text, unknown);
  }

  template <class T>
  Task<Result<T>> parse_json(std::string_view text, json::Unknown unknown) {
    auto parse = [&] { return json::parse<T>(text, unknown); };
    if (text.size() <= max_json_bytes_on_loop) co_return parse();
    co_return co_await services.json_workers.run(parse);
  }

  // Each passes an error up, for the router to answer with.
  template <class T>
  Task<Result<>> reply_json(Result<T> result, int status = 200) {
    DSEC_CO_ASSIGN(const T& value, std::move(result));
    auto dump = [&] { return Result<std::string>(json::dump(value)); };
    Result<std::string> text;
    if (estimate_json_size(value) <= max_json_bytes_on_loop) {
      text = dump();
    } else {
      text = co_await services.json_workers.run(dump);
    }
    co_return co_await reply_text("application/json", std::move(text), status);
  }

  template <class T>
  Task<Result<>> reply_items(Result<std::vector<T>> items, int status = 200) {
    if (!items) return reply_done(Failure(std::move(items.error())));
    return reply_json<Listing<T>>(Listing<T>{std::move(*items)}, status);
  }

  Task<Result<>> reply_text(std::string_view type, Result<std::string> text, int status = 200);
  Task<Result<>> reply_stream(std::string_view type, Result<std::unique_ptr<ByteSource>> source);
  Task<Result<>> reply_done(Result<> result);

  Task<Result<std::string>> read_json_text();
  // The same for JSON that stays text, and so may have any number of values.
  Task<Result<std::string>> read_text();
};

}  // namespace dsec::api

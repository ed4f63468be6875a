#include "telemetry/exposition.h"

#include <prometheus/text_serializer.h>

#include <limits>

namespace dsec::telemetry {

using prometheus::MetricType;

Exposition& Exposition::begin(std::string name, std::string help, MetricType type) {
  families_.push_back({std::move(name), std::move(help), type});
  return *this;
}

Exposition& Exposition::gauge(std::string name, std::string help) {
  return begin(std::move(name), std::move(help), MetricType::Gauge);
}

Exposition& Exposition::counter(std::string name, std::string help) {
  return begin(std::move(name), std::move(help), MetricType::Counter);
}

Exposition& Exposition::histogram(std::string name, std::string help) {
  return begin(std::move(name), std::move(help), MetricType::Histogram);
}

prometheus::ClientMetric& Exposition::series(Labels labels) {
  prometheus::ClientMetric& added = families_.back().metric.emplace_back();
  added.label = std::move(labels);
  return added;
}

Exposition& Exposition::add(double value, Labels labels) {
  prometheus::ClientMetric& added = series(std::move(labels));
  added.gauge.value = added.counter.value = value;
  return *this;
}

Exposition& Exposition::add(int64_t value, Labels labels) {
  return add(static_cast<double>(value), std::move(labels));
}

Exposition& Exposition::add(const Latencies& latencies, Labels labels) {
  prometheus::ClientMetric::Histogram& added = series(std::move(labels)).histogram;
  added.sample_sum = latencies.seconds;
  for (size_t bucket = 0; bucket < latency_buckets; ++bucket) {
    if (bucket < latencies.counts.size()) added.sample_count += latencies.counts[bucket];
    added.bucket.push_back({added.sample_count, latency_bound(bucket)});
  }
  added.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
  return *this;
}

Exposition& Exposition::add_each(const std::string& label, const Counts& counts,
                                 const Labels& labels) {
  for (const auto& [name, count] : counts) {
    Labels all = labels;
    all.push_back({label, name});
    add(count, std::move(all));
  }
  return *this;
}

std::string Exposition::text() const { return prometheus::TextSerializer().Serialize(families_); }

}  // namespace dsec::telemetry

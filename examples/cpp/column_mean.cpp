// Streams one column of a dataset in 32 MiB, and prints its mean. Nulls count as 0.

#include <stoker/stoker.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: column_mean PATH COLUMN\n";
    return 2;
  }
  try {
    const stoker::Dataset dataset({argv[1]});
    const stoker::Column column{argv[2], {.fill = 0.0, .dtype = stoker::DType::kFloat64}};
    stoker::Loader loader(dataset, {column}, {.batch_size = 65536, .memory = 32 << 20});

    double sum = 0;
    for (auto batches = loader.iterate(); auto batch = batches.next();) {
      const stoker::Tensor& tensor = batch->tensors[0];
      const auto* values = static_cast<const double*>(tensor.data);
      sum = std::accumulate(values, values + tensor.elements(), sum);
    }
    const uint64_t rows = loader.stats().rows;
    std::cout << rows << " rows, mean " << sum / static_cast<double>(rows) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

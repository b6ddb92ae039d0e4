// Prints the seconds for each open of a new file, each further open for writing, and each write with a read.
//   file_calls COUNT PREFIX
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char** words) {
  if (count != 3) return 2;
  const int calls = atoi(words[1]);
  char path[4096];
  for (int pass = 0; pass < 2; ++pass) {
    const double began = now();
    for (int i = 0; i < calls; ++i) {
      snprintf(path, sizeof path, "%s.%d", words[2], i);
      if (close(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644)) != 0) return 1;
    }
    printf("%g ", (now() - began) / calls);
  }
  const int file = open(path, O_RDWR);
  const double began = now();
  for (int i = 0; i < 20 * calls; ++i) {
    if (pwrite(file, path, 1, 0) != 1 || pread(file, path, 1, 0) != 1) return 1;
  }
  printf("%g\n", (now() - began) / (20 * calls));
}

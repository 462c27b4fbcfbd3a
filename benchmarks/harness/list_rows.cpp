// Prints each row's name, table, family, target and second target, separated by tabs.
// It links no library, so the driver can choose rows first and then build only the families that hold them.

#include <iostream>

#include "harness/row.hpp"

int main() {
  for (const bench::Family& family : bench::families()) {
    for (const bench::Row& row : family.rows) {
      const char* table = row.in_operator_table                     ? "operators"
                          : row.target > 0 || row.second_target > 0 ? "main"
                                                                    : "extra";
      std::cout << row.name << '\t' << table << '\t' << family.name << '\t' << row.target << '\t' << row.second_target
                << '\n';
    }
  }
}

package mountinfo

import "os"

// Read returns the table as it is now.
func Read() (Table, error) {
	data, err := os.ReadFile("/proc/self/mountinfo")
	return Parse(string(data)), err
}

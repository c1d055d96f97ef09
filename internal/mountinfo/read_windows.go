package mountinfo

import "errors"

// Read fails, since Windows has no such table.
func Read() (Table, error) { return nil, errors.ErrUnsupported }

package fsx

// Searchable is Sub, for a directory that may be both listed and entered.
func (d *Dir) Searchable(name string) (*Dir, error) {
	dir, err := d.Sub(name)
	if err == nil {
		if _, err = dir.Lstat("."); err != nil {
			dir.Close()
			return nil, err
		}
	}
	return dir, err
}

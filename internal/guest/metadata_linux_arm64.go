package guest

// arm64 has none of the older calls.

func archOpens() [][2]uint32 { return nil }

func archMetadata() []uint32 { return nil }

func archMetadataCall(*notification) (alteration, bool) { return alteration{}, false }

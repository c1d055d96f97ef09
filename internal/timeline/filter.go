package timeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/journal"
)

// Filter chooses the records that meet all of its conditions. Its zero value
// chooses every record.
type Filter struct {
	Run          string // a run's whole id
	Types        []string
	Since, Until time.Time
	Denied       bool
	// Text is sought in a record's Summary, in any letter case.
	Text string
}

// Empty reports whether the filter has no condition.
func (f Filter) Empty() bool {
	return f.Run == "" && len(f.Types) == 0 && f.Since.IsZero() && f.Until.IsZero() && !f.Denied && f.Text == ""
}

// Matches reports whether the filter chooses r.
func (f Filter) Matches(r journal.Record) bool {
	return (f.Run == "" || r.Run == f.Run) &&
		(len(f.Types) == 0 || slices.Contains(f.Types, r.Event.Type())) &&
		(f.Since.IsZero() || !r.Time.Before(f.Since)) &&
		(f.Until.IsZero() || r.Time.Before(f.Until)) &&
		(!f.Denied || Denied(r)) &&
		(f.Text == "" || strings.Contains(strings.ToLower(Summary(r)), strings.ToLower(f.Text)))
}

// ParseTime reads an age, such as 10m or 2d, or else a date, a time of today or
// both. Without an offset, they are in the zone of now.
func ParseTime(s string, now time.Time) (time.Time, error) {
	s = strings.TrimSpace(s)
	if age, err := time.ParseDuration(s); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if number, ok := strings.CutSuffix(s, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, spelled := range []string{strings.Replace(s, "T", " ", 1), now.Format(time.DateOnly) + " " + s} {
		for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.DateTime + "Z07:00"} {
			if t, err := time.ParseInLocation(layout, spelled, now.Location()); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New("want an age such as 10m or 2d, or a time such as 14:30, 2026-01-31 or 2026-01-31T14:30:00Z")
}

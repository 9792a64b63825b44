package apportion

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"apportion/internal/values"
)

// Settings are what the operator gave, as in `mine.wasm:boost=2`. A value that cannot be parsed
// refuses the load once configure returns, so the methods give no errors.
type Settings struct {
	given []values.Tuple2[string, string]
	known []string
	err   error
}

// Lookup gives a setting's text, if it has one.
func (s *Settings) Lookup(key string) (value string, found bool) {
	if !slices.Contains(s.known, key) {
		s.known = append(s.known, key)
	}
	for _, setting := range s.given {
		if setting.F0 == key {
			if found {
				s.err = cmp.Or(s.err, fmt.Errorf("setting `%s` is given more than once", key))
			}
			value, found = setting.F1, true
		}
	}
	return value, found
}

// String gives a setting's text, or the fallback.
func (s *Settings) String(key, fallback string) string {
	if value, found := s.Lookup(key); found {
		return value
	}
	return fallback
}

// Float gives a finite number, or the fallback.
func (s *Settings) Float(key string, fallback float64) float64 {
	return Parse(s, key, fallback, func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return 0, errors.New("it must be a finite number")
		}
		return number, nil
	})
}

// Int gives a whole number, or the fallback.
func (s *Settings) Int(key string, fallback int) int {
	return Parse(s, key, fallback, func(text string) (int, error) {
		number, err := strconv.Atoi(text)
		if err != nil {
			return 0, errors.New("it must be a whole number")
		}
		return number, nil
	})
}

// Bool gives true or false, or the fallback.
func (s *Settings) Bool(key string, fallback bool) bool {
	return Parse(s, key, fallback, func(text string) (bool, error) {
		if text != "true" && text != "false" {
			return false, errors.New("it must be `true` or `false`")
		}
		return text == "true", nil
	})
}

// Parse reads a setting of any other type, as in Parse(settings, "wait", 0, time.ParseDuration).
func Parse[T any](s *Settings, key string, fallback T, parse func(string) (T, error)) T {
	text, found := s.Lookup(key)
	if !found {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("setting `%s` cannot be `%s`: %w", key, text, err))
		return fallback
	}
	return value
}

// refusal is the first thing wrong, given what configure returned.
func (s *Settings) refusal(returned error) error {
	if err := cmp.Or(s.err, returned); err != nil {
		return err
	}
	for _, setting := range s.given {
		if len(s.known) == 0 {
			return fmt.Errorf("unknown setting `%s`; it has none", setting.F0)
		}
		if !slices.Contains(s.known, setting.F0) {
			return fmt.Errorf("unknown setting `%s`; it has `%s`", setting.F0, strings.Join(s.known, "`, `"))
		}
	}
	return nil
}

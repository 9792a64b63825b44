// Package values has WIT's options, results and pairs, under the names that the bindings use.
package values

const (
	OptionNone = iota
	OptionSome
)

// Option is a value that may be missing.
type Option[T any] struct {
	value T
	tag   uint8
}

func Some[T any](value T) Option[T] { return Option[T]{value, OptionSome} }
func None[T any]() Option[T]        { return Option[T]{} }

// Get gives the value, and whether there is one.
func (o Option[T]) Get() (T, bool) { return o.value, o.tag == OptionSome }

// Or gives the value, or the fallback if there is none.
func (o Option[T]) Or(fallback T) T {
	if o.tag == OptionSome {
		return o.value
	}
	return fallback
}

func (o Option[T]) Tag() uint8 { return o.tag }
func (o Option[T]) Some() T    { return o.value }

const (
	ResultOk = iota
	ResultErr
)

type Result[T, E any] struct {
	value   T
	failure E
	tag     uint8
}

func Ok[T, E any](value T) Result[T, E]    { return Result[T, E]{value: value} }
func Err[T, E any](failure E) Result[T, E] { return Result[T, E]{failure: failure, tag: ResultErr} }

func (r Result[T, E]) Tag() uint8 { return r.tag }
func (r Result[T, E]) Ok() T      { return r.value }
func (r Result[T, E]) Err() E     { return r.failure }

type Tuple2[A, B any] struct {
	F0 A
	F1 B
}

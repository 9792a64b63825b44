module policies/cheapest

go 1.24

require apportion v0.0.0

replace apportion => ./apportion

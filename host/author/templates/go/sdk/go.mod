module apportion

go 1.24

"""A promise that like jobs go by arrival."""

try:
    from wit_world.imports.order import by_arrival
except ImportError:
    raise ImportError("import `apportion:order/order@0.1.0` in wit/world.wit") from None

__all__ = ["by_arrival"]

// A promise that like jobs go by arrival. `wit/world.wit` must import `order`.

export { byArrival } from "apportion:order/order@0.1.0";

import { queryOptions, useQuery } from "@tanstack/react-query";
import { answer, api } from "./client";

export const accountQuery = queryOptions({
  queryKey: ["account"],
  queryFn: () => answer(api.GET("/api/v1/server")),
  staleTime: Infinity,
});

/** Only hides what the server would refuse. */
export const useIsAdmin = () => useQuery(accountQuery).data?.role === "admin";
